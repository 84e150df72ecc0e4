"""One transaction on one thread.

Whatever changes a thread, its interrupts or its approvals writes the thread's row, and that row
first. So two changes never interleave or deadlock, and each thread's events have one order.

`of_thread` and `of_approval` lock the row, and then read. `apply` saves those round trips where
nobody interferes: it works on rows that were read unlocked, and writes only if they are unchanged.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar
from uuid import UUID

from django.db import Error, connection, transaction
from django.db.models import Model
from django.utils import timezone

from approvals import config, jobs, rights, rows
from approvals.errors import NotFound
from approvals.models import Approval, EventType, Graph, Interrupt, Thread, ThreadStatus
from approvals.services import announcing, log, outbox
from approvals.services.actors import SYSTEM, Actor

T = TypeVar("T")

# Large columns stay behind until something asks for them.
THREAD = rows.Columns(Thread, "t", without={"state"})
INTERRUPT = rows.Columns(Interrupt, "i", without={"payload", "conversation"})
APPROVAL = rows.Columns(Approval, "a")

# An update, so that the row's xmin tells `apply` of whatever was done under the lock.
LOCK = "UPDATE approvals_thread SET attempts = attempts WHERE id = %s RETURNING id"
READ = f"""
    SELECT {THREAD}, {INTERRUPT}, {APPROVAL}, t.xmin::text, {outbox.EMAIL_IS_SERVED}
    FROM approvals_thread t
    LEFT JOIN approvals_interrupt i ON i.thread_id = t.id AND i.is_open
    LEFT JOIN approvals_approval a ON a.interrupt_id = i.id
    WHERE t.id = {{}} ORDER BY i.id, a.position"""
READ_THREAD = READ.format("%s")
THREAD_OF_APPROVAL = "SELECT thread_id FROM approvals_approval WHERE id = %s"
READ_THREAD_OF_APPROVAL = READ.format(f"({THREAD_OF_APPROVAL})")


class NeedsLock(Exception):
    pass


class Change:
    def __init__(self, thread: Thread, batch: rows.Batch | None = None) -> None:
        self.thread = thread
        self.now = timezone.now()
        self.batch = batch or rows.Batch()
        self.add, self.set = self.batch.add, self.batch.set
        self.revision: str | None = None  # The row's xmin when read. None while it is locked.

    @property
    def graph(self) -> config.GraphConfig:
        return config.current().graph(self.thread.graph)

    @cached_property
    def configured_at(self) -> datetime:
        """When reviewdash first heard of this thread's graph."""
        return Graph.objects.get_or_create(name=self.thread.graph)[0].configured_at

    @cached_property
    def email_is_on(self) -> bool:
        return outbox.email_is_on()

    @cached_property
    def interrupts(self) -> list[Interrupt]:
        """The open ones, oldest first, each with its `loaded_approvals`."""
        return [] if self.thread._state.adding else read(self.thread.id).interrupts

    @property
    def approvals(self) -> list[Approval]:
        return [approval for one in self.interrupts for approval in one.loaded_approvals]

    def approval(self, approval_id: UUID) -> Approval:
        still_open = next((one for one in self.approvals if one.id == approval_id), None)
        return still_open or Approval.objects.get(id=approval_id)

    def update(self, row: Model, columns: dict[str, Any]) -> bool:
        """Set those of the columns that differ, and say whether any did."""
        # By repr, since NaN differs from itself and 1.0 equals 1.00.
        differing = {name: v for name, v in columns.items() if repr(getattr(row, name)) != repr(v)}
        if differing:
            self.set(row, **differing)
        return bool(differing)

    def record(
        self,
        kind: EventType,
        approval: Approval | None = None,
        *,
        actor: Actor = SYSTEM,
        outcome: str = "",
        **details: Any,
    ) -> None:
        thread = self.thread
        about = {
            "thread_id": thread.id,
            "approval_id": approval and approval.id,
            "outcome": outcome,
        }
        event = log.new_event(kind, actor, self.now, thread.log_length + 1, **about)
        log.append(self.batch, event, thread.log_head, details)
        self.set(thread, log_length=event.number, log_head=event.hash)
        announcing.announce(self, kind, approval, actor)

    def move(self, status: ThreadStatus, error: str = "") -> None:
        thread = self.thread
        if thread.status == ThreadStatus.RUNNING != status:
            jobs.notify(self.batch, jobs.AT_REST, thread.id)
        if (thread.status, thread.error) != (status, error):
            self.set(thread, status=status, error=error, changed_at=self.now)

    def wake(self) -> None:
        """Have a worker see to this thread, once the transaction commits."""
        self.set(self.thread, due_at=self.now)
        jobs.defer(self.batch, jobs.tend(self.thread))

    def flush(self) -> None:
        """Write what there is so far, where a later read or write depends on it."""
        if self.revision and not self.batch.is_empty:
            raise NeedsLock
        self.batch.flush()


def read(thread_id: str) -> Change:
    """The thread as it stands, for `apply`."""
    if change := _read(READ_THREAD, thread_id):
        return change
    raise _no_such_thread(thread_id)


def _no_such_thread(thread_id: str) -> NotFound:
    return NotFound(f"There is no thread {thread_id!r}.")


def read_by_approval(approval_id: UUID) -> Change:
    if change := _read(READ_THREAD_OF_APPROVAL, approval_id):
        return change
    raise rights.no_such_approval()


def _read(sql: str, key: object) -> Change | None:
    found = rows.fetch(sql, [key], THREAD, INTERRUPT, APPROVAL)
    if not found:
        return None
    thread, *_, revision, email_is_served = found[0]
    interrupts: dict[UUID, Interrupt] = {}
    for _, row, approval, *_ in found:
        if approval:
            if row.id not in interrupts:
                interrupts[row.id], row.loaded_approvals = row, []
            approval.thread, approval.interrupt = thread, interrupts[row.id]
            interrupts[row.id].loaded_approvals.append(approval)
    change = Change(thread)
    change.interrupts, change.revision = list(interrupts.values()), revision
    change.email_is_on = outbox.email_is_on(email_is_served)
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
            raise _no_such_thread(thread_id)
        change = read(thread_id)
        change.revision = None
        yield change
        change.flush()


@contextmanager
def of_approval(approval_id: UUID) -> Iterator[tuple[Change, Approval]]:
    if not (found := rows.query(THREAD_OF_APPROVAL, approval_id)):
        raise rights.no_such_approval()
    with of_thread(found[0][0]) as change:
        yield change, change.approval(approval_id)
