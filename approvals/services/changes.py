"""The two ways to make a `Change` to a thread that exists.

Whatever changes a thread, its interrupts or its approvals writes the thread's row, and that row
first. So two changes never interleave or deadlock, and each thread's events have one order.

`of_thread` and `of_approval` lock the row, and then read. `apply` saves those round trips where
nobody interferes: it works on rows that were read unlocked, and writes only if they are unchanged.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from uuid import UUID

from django.db import Error, connection, transaction
from django.utils import timezone

from approvals import rights, rows
from approvals.models import Approval
from approvals.services import open_rows
from approvals.services.change import Change, NeedsLock

T = TypeVar("T")

# An update, so that the row's xmin tells `apply` of whatever was done under the lock.
LOCK = "UPDATE approvals_thread SET attempts = attempts WHERE id = %s RETURNING id"


def read(thread_id: str) -> Change:
    """The thread as it stands, for `apply`."""
    return _begin(open_rows.of_thread(thread_id))


def read_by_approval(approval_id: UUID) -> Change:
    return _begin(open_rows.of_approval(approval_id))


def _begin(found: open_rows.OpenRows) -> Change:
    change = Change(found.thread)
    change.interrupts, change.email_is_on = found.interrupts, found.email_is_on
    change.revision = found.revision
    return change


def apply(change: Change, work: Callable[[Change], T]) -> T:
    """Do `work` on a thread that was read, or on a fresh read under the lock if it has changed.

    `work` may thus run twice, and must have no effect outside the database.
    """
    if change.revision:
        try:
            return _apply_unlocked(change, work)
        except Error:
            raise
        except Exception:  # noqa: S110
            pass  # It may come from rows that are out of date. If not, it will be raised again.
    with of_thread(change.thread.id) as locked:
        return work(locked)


def _apply_unlocked(change: Change, work: Callable[[Change], T]) -> T:
    thread, revision = change.thread, change.revision
    change.now = timezone.now()
    with connection.execute_wrapper(_only_read):
        result = work(change)
    change.set(thread, attempts=thread.attempts)  # So that the row is written in any case.
    change.tell_of_rest()
    change.revision = change.batch.flush(rows.Proviso(thread, "xmin = %s::xid", revision))
    if not change.revision:
        raise NeedsLock
    return result


def _only_read(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
    """A write through the ORM would not wait for the batch, and so be committed whatever came."""
    if not sql.startswith("SELECT"):
        raise NeedsLock
    return execute(sql, *rest)


@contextmanager
def of_thread(thread_id: str) -> Iterator[Change]:
    with transaction.atomic():
        if not rows.query(LOCK, thread_id):
            raise open_rows.no_such_thread(thread_id)
        change = read(thread_id)
        change.revision = None
        yield change
        change.tell_of_rest()
        change.flush()


@contextmanager
def of_approval(approval_id: UUID) -> Iterator[tuple[Change, Approval]]:
    if not (found := rows.query(open_rows.THREAD_OF_APPROVAL, approval_id)):
        raise rights.no_such_approval()
    with of_thread(found[0][0]) as change:
        yield change, change.approval(approval_id)
