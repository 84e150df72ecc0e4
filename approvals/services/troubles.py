"""Judges whether a thread may go on by itself or needs an admin. Nothing here writes."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from approvals import durations
from approvals.models import Delivery, Order, ThreadStatus
from approvals.services.change import Change
from approvals.snapshots import Cause, Snapshot, Standing

MOST_ATTEMPTS = 6  # A node that takes its worker down with it must not do so for ever.
NO_HEADWAY = "The run was begun again and again and never came to rest. Does it crash its worker?"
RUN_AFTER_UPDATE = timedelta(seconds=5)  # A program that means to go on does so at once.
TAKING_INPUT = "__start__"


@dataclass(frozen=True)
class Visit:
    """A snapshot, and how it compares with the thread's row as the worker found it."""

    change: Change
    seen: Snapshot
    moved: bool  # The checkpoints are not where they were last seen.
    died: bool  # A step was begun, and its worker never reported back.
    deleted: bool
    asked_at: tuple[str, ...]  # The nodes at which it waited.

    @classmethod
    def of(cls, change: Change, seen: Snapshot) -> Self:
        thread = change.thread
        had_checkpoint = bool(thread.position) or not thread.started_here
        return cls(
            change,
            seen,
            moved=seen.position != thread.position,
            died=bool(thread.attempts) and not seen.after_step,
            deleted=seen.standing is Standing.GONE and had_checkpoint,
            asked_at=tuple(thread.waiting_on),
        )

    @property
    def reply_in_doubt(self) -> bool:
        """The question is still listed, which after a crash does not prove it unanswered."""
        return any(one.sent for one in self.change.interrupts)

    @property
    def cut_short(self) -> bool:
        """Some node has yet to run to its end, or to its question."""
        midway = self.seen.standing is Standing.MIDWAY
        return midway or self.reply_in_doubt or bool(self.seen.past_error)

    @property
    def mended_elsewhere(self) -> bool:
        """Another program has brought the thread to rest."""
        at_rest = self.seen.standing in (Standing.FINISHED, Standing.PAUSED)
        undelivered = any(one.delivery == Delivery.FAILED for one in self.change.interrupts)
        return self.moved and at_rest and not undelivered

    @property
    def field_lost_while_waiting(self) -> str:
        """One that the graph still had when the thread came to rest here."""
        lost = () if self.moved else self.seen.lost_fields
        return next((name for name in lost if name in (self.change.thread.state or ())), "")

    @property
    def nodes(self) -> str:
        return " and ".join(self.seen.next or self.asked_at) or "its last step"


def find(visit: Visit) -> str:
    """Why this thread needs an admin, or ""."""
    thread, seen = visit.change.thread, visit.seen
    if seen.error:
        return seen.error
    if seen.after_step:
        return _after_our_step(visit)
    if field := visit.field_lost_while_waiting:
        return f"The thread's state has the field {field}, which the graph no longer has."
    if thread.order in (Order.RETRY, Order.ASK_AGAIN) and not visit.died:  # An admin has judged.
        return "There is no checkpoint to go on from." if seen.standing is Standing.GONE else ""
    if seen.past_error and visit.moved:
        return seen.past_error
    return _after_a_death(visit) if visit.died else _in_other_hands(visit)


def _after_our_step(visit: Visit) -> str:
    seen = visit.seen
    if seen.standing is Standing.MIDWAY and not (seen.stopped or seen.unread):
        return f"The run ended before {visit.nodes} had finished, and asks no question."
    return ""


def _after_a_death(visit: Visit) -> str:
    if not visit.cut_short:
        return ""
    only_took_input = list(visit.seen.next) == [TAKING_INPUT]
    if not (visit.change.graph.idempotent or only_took_input):
        if visit.seen.standing is Standing.MIDWAY and not visit.seen.next:
            return "The worker stopped between two steps. A retry goes on, and repeats nothing."
        return (
            f"The worker stopped while running {visit.nodes}, which may or may not have had its "
            "effect. Find out which before you retry."
        )
    if visit.change.thread.attempts >= MOST_ATTEMPTS:
        return f"{NO_HEADWAY} It was running {visit.nodes}."
    return ""


def _in_other_hands(visit: Visit) -> str:
    change, seen, thread = visit.change, visit.seen, visit.change.thread
    if seen.standing is not Standing.MIDWAY or thread.order == Order.CONTINUE:
        return ""
    if thread.status == ThreadStatus.FAILED or change.now < patience_ends(change, seen):
        return ""
    if seen.cause is Cause.UPDATED:
        return f"Another program changed the state and left {visit.nodes} to be run. Retry runs it."
    limit = durations.spell(change.graph.time_limit)
    return f"Another program began {visit.nodes} and has not finished within {limit}."


def with_a_busy_server(change: Change) -> str:
    thread, limit = change.thread, change.graph.time_limit
    late = thread.status == ThreadStatus.RUNNING and change.now > thread.changed_at + limit
    return f"The server has not ended the run within {durations.spell(limit)}." if late else ""


def patience_ends(change: Change, seen: Snapshot) -> datetime:
    """A dead program looks like a slow one, so after a while a person must judge."""
    if seen.cause is Cause.UPDATED and seen.saved_at:
        return seen.saved_at + RUN_AFTER_UPDATE
    return (seen.saved_at or change.thread.changed_at) + change.graph.time_limit
