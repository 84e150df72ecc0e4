"""One transaction on one thread.

Whatever changes a thread, its interrupts or its approvals first locks the thread's row. So two
changes never interleave or deadlock, and each thread's events have one order.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Model
from django.utils import timezone

from approvals import config, jobs, rights, rows
from approvals.errors import NotFound, Refusal
from approvals.models import Approval, EventType, Graph, Interrupt, Thread, ThreadStatus
from approvals.services import announcing, log, outbox
from approvals.services.actors import SYSTEM, Actor

# Large columns stay behind until something asks for them.
THREAD = rows.Columns(Thread, "t", without={"state", "input"})
INTERRUPT = rows.Columns(Interrupt, "i", without={"payload", "conversation"})
APPROVAL = rows.Columns(Approval, "a")

LOCKED = f"{THREAD}, {outbox.EMAIL_IS_SERVED}"
LOCK_THREAD = f"SELECT {LOCKED} FROM approvals_thread t WHERE t.id = %s FOR NO KEY UPDATE"
LOCK_THREAD_OF_APPROVAL = f"""
    SELECT {LOCKED} FROM approvals_thread t
    WHERE t.id = (SELECT thread_id FROM approvals_approval WHERE id = %s) FOR NO KEY UPDATE"""
OPEN_INTERRUPTS = f"""
    SELECT {INTERRUPT}, {APPROVAL}
    FROM approvals_interrupt i JOIN approvals_approval a ON a.interrupt_id = i.id
    WHERE i.thread_id = %s AND i.is_open ORDER BY i.id, a.position"""


class Change:
    def __init__(self, thread: Thread, batch: rows.Batch | None = None) -> None:
        self.thread = thread
        self.now = timezone.now()
        self.batch = batch or rows.Batch()
        self.add, self.set = self.batch.add, self.batch.set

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
        if self.thread._state.adding:
            return []
        found: dict[UUID, Interrupt] = {}
        for row, approval in rows.fetch(OPEN_INTERRUPTS, [self.thread.id], INTERRUPT, APPROVAL):
            if row.id not in found:
                found[row.id], row.loaded_approvals = row, []
            approval.thread, approval.interrupt = self.thread, found[row.id]
            found[row.id].loaded_approvals.append(approval)
        return list(found.values())

    @property
    def approvals(self) -> list[Approval]:
        return [approval for one in self.interrupts for approval in one.loaded_approvals]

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
            self.batch.call(f"pg_notify('{jobs.AT_REST}', %s)", thread.id)
        if (thread.status, thread.error) != (status, error):
            self.set(thread, status=status, error=error, changed_at=self.now)

    def wake(self) -> None:
        """Have a worker see to this thread, once the transaction commits."""
        self.set(self.thread, due_at=self.now)
        jobs.defer(self.batch, jobs.tend(self.thread))


@contextmanager
def _locked(sql: str, key: object, missing: Refusal) -> Iterator[Change]:
    with transaction.atomic():
        found = rows.fetch(sql, [key], THREAD)
        if not found:
            raise missing
        thread, email_is_served = found[0]
        change = Change(thread)
        change.email_is_on = outbox.email_is_on(email_is_served)
        yield change
        change.batch.flush()


@contextmanager
def of_thread(thread_id: str) -> Iterator[Change]:
    with _locked(LOCK_THREAD, thread_id, NotFound(f"There is no thread {thread_id!r}.")) as change:
        yield change


@contextmanager
def of_approval(approval_id: UUID) -> Iterator[tuple[Change, Approval]]:
    with _locked(LOCK_THREAD_OF_APPROVAL, approval_id, rights.no_such_approval()) as change:
        still_open = next((one for one in change.approvals if one.id == approval_id), None)
        yield change, still_open or Approval.objects.get(id=approval_id)
