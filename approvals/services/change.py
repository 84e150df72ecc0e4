"""One transaction on one thread. `changes` says how to get one, and how it is written."""

from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Model
from django.utils import timezone

from approvals import config, jobs, rests, rows
from approvals.models import Approval, EventType, Graph, Interrupt, Thread, ThreadStatus
from approvals.services import announcing, log, open_rows, outbox
from approvals.services.actors import SYSTEM, Actor


class NeedsLock(Exception):
    pass


class Change:
    def __init__(self, thread: Thread, batch: rows.Batch | None = None) -> None:
        self.thread = thread
        self.now = timezone.now()
        self.batch = batch or rows.Batch()
        self.add, self.set = self.batch.add, self.batch.set
        self.revision: str | None = None  # The row's xmin when read. None while it is locked.
        self.delivered: set[UUID] = set()  # Interrupts, by id.
        self._stopped_running = False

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
        return [] if self.thread._state.adding else open_rows.of_thread(self.thread.id).interrupts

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
        if status == ThreadStatus.RUNNING or thread.status == ThreadStatus.RUNNING:
            self._stopped_running = status != ThreadStatus.RUNNING
        if (thread.status, thread.error) != (status, error):
            self.set(thread, status=status, error=error, changed_at=self.now)

    def tell_of_rest(self) -> None:
        """Call last, so that those who wait for the thread hear how it was left."""
        if self._stopped_running:
            rest = rests.Rest.of(self.thread, self.delivered)
            jobs.notify(self.batch, rests.CHANNEL, rest.payload())
            self._stopped_running = False

    def wake(self) -> None:
        """Have a worker see to this thread, once the transaction commits."""
        self.set(self.thread, due_at=self.now)
        jobs.defer(self.batch, jobs.tend(self.thread))

    def flush(self) -> None:
        """Write what there is so far, where a later read or write depends on it."""
        if self.revision and not self.batch.is_empty:
            raise NeedsLock
        self.batch.flush()
