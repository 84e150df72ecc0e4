"""What an admin does with a thread that needs a person. Each call gives its reason.

Each action has a preview, which says what it would do or raises why it cannot. The action runs
its own preview under the lock, so the two never disagree.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from approvals import config, rights
from approvals.dialects import breakpoints
from approvals.errors import Conflict, Invalid
from approvals.models import (
    Action,
    Approval,
    Delivery,
    EventType,
    Order,
    Role,
    Thread,
    ThreadStatus,
)
from approvals.services import changes, decisions, interrupts
from approvals.services.actors import SYSTEM, Actor
from approvals.services.change import Change


@contextmanager
def intervention(thread_id: str, actor: Actor, reason: str) -> Iterator[tuple[Change, str]]:
    actor.require(Role.ADMIN)
    reason = clean_reason(reason)
    with changes.of_thread(thread_id) as change:
        yield change, reason


def clean_reason(reason: str) -> str:
    if reason := decisions.clean_note(reason, name="The reason"):
        return reason
    raise Invalid("Give a reason.", field="reason")


@contextmanager
def as_previewed(thread_id: str, log_length: int) -> Iterator[None]:
    """Hold the thread's lock, provided that it still stands as it did with that many events."""
    with changes.of_thread(thread_id) as change:
        since = change.thread.events.filter(number__gt=log_length).order_by("number")
        if news := list(since.exclude(type=EventType.APPROVAL_OVERDUE)[:20]):
            decided = [event for event in news if event.type == EventType.APPROVAL_DECIDED]
            event = (decided or news)[0]
            what = event.outcome if decided else event.get_type_display().lower()
            who = f" by {event.actor}" if decided or event.actor != SYSTEM.name else ""
            raise Conflict(f"It changed after the preview: {what}{who}.")
        yield


def pending(change: Change) -> list[Approval]:
    """The thread's pending approvals. Where there are none, says who got there first."""
    if found := [approval for approval in change.approvals if approval.is_pending]:
        return found
    last = change.thread.approvals.order_by("decided_at").last()
    raise rights.already_ended(last) if last else Conflict("Nothing is pending on this thread.")


def titles(approvals: list[Approval]) -> str:
    more = f" and {len(approvals) - 5} more" if len(approvals) > 5 else ""
    return ", ".join(f"“{approval.title}”" for approval in approvals[:5]) + more


def preview_reject(change: Change) -> str:
    waiting = pending(change)
    _require_graph(change.thread)
    if unable := [approval for approval in waiting if Action.REJECT not in approval.actions]:
        others = ", so none of the thread's approvals is rejected" * (unable != waiting)
        why = unable[0].interrupt.hazard or "The graph takes no rejection there."
        raise Invalid(
            f"{titles(unable)} cannot be rejected{others}. {why} The thread can be closed instead."
        )
    effect = f"Rejects {titles(waiting)}."
    if any(approval.interrupt.dialect == breakpoints.NAME for approval in waiting):
        return f"{effect} That is a breakpoint, so the thread is closed."
    if decided := [approval for approval in change.approvals if not approval.is_pending]:
        return f"{effect} What was decided on {titles(decided)} stands, and reaches the graph too."
    return effect


def reject(thread_id: str, *, actor: Actor, reason: str) -> None:
    """All that is pending, or nothing."""
    with intervention(thread_id, actor, reason) as (change, note):
        preview_reject(change)
        for approval in pending(change):
            if approval.is_pending:  # Rejecting a breakpoint withdraws the others.
                decisions.overrule(change, approval, actor=actor, note=note)


def preview_retry(change: Change) -> str:
    thread = change.thread
    if thread.status != ThreadStatus.FAILED:
        raise Conflict(f"Only a failed thread can be retried, and this one is {thread.status}.")
    _require_graph(thread)
    return f"Goes on from the last checkpoint. It failed with: {thread.error}"


def retry(thread_id: str, *, actor: Actor, reason: str) -> None:
    """Go on from the last checkpoint, with the decisions that were made."""
    with intervention(thread_id, actor, reason) as (change, note):
        preview_retry(change)
        for interrupt in change.interrupts:
            if interrupt.delivery == Delivery.FAILED:
                change.set(interrupt, delivery=Delivery.QUEUED, reason="")
        change.record(EventType.THREAD_RETRIED, actor=actor, reason=note)
        _order(change, Order.RETRY)


def preview_ask_again(change: Change) -> str:
    thread = change.thread
    if thread.status not in (ThreadStatus.FAILED, ThreadStatus.PAUSED) or not thread.error:
        raise Conflict(
            f"Only a failed or blocked thread can be asked again, and this one is {thread.status}."
        )
    _require_graph(thread)
    if change.graph.callback:
        raise Conflict("Only the program that runs this graph can have it ask again.")
    what = "the whole step again" if change.graph.url else "again what the step has not finished"
    return f"Runs {what}.{_losses(change)}"


def ask_again(thread_id: str, *, actor: Actor, reason: str) -> None:
    """Run the current step afresh, since LangGraph replays a stored answer for ever."""
    with intervention(thread_id, actor, reason) as (change, note):
        preview_ask_again(change)
        change.record(EventType.THREAD_ASKED_AGAIN, actor=actor, reason=note)
        _order(change, Order.ASK_AGAIN)


def preview_close(change: Change) -> str:
    thread = change.thread
    if thread.status in (ThreadStatus.FINISHED, ThreadStatus.CLOSED):
        raise Conflict(f"This thread is already {thread.status}.")
    if thread.attempts:
        raise Conflict("A worker is running this thread. Close it once it has come to rest.")
    return f"Closes this {thread.status} thread.{_losses(change)}"


def close(thread_id: str, *, actor: Actor, reason: str) -> None:
    """Withdraw what is open, and never resume the thread again."""
    with intervention(thread_id, actor, reason) as (change, note):
        preview_close(change)
        interrupts.close_thread(change, f"Closed by {actor.name}: {note}", actor=actor)


def preview_acknowledge(change: Change) -> str:
    if not change.thread.answered_elsewhere:
        raise Conflict("This thread has no outside answer to acknowledge.")
    return "Takes it off the list of threads answered elsewhere."


def acknowledge(thread_id: str, *, actor: Actor, reason: str) -> None:
    """An admin has looked into an answer that bypassed the rules. Its event stays."""
    with intervention(thread_id, actor, reason) as (change, note):
        preview_acknowledge(change)
        change.set(change.thread, answered_elsewhere=False)
        change.record(EventType.THREAD_ACKNOWLEDGED, actor=actor, reason=note)


def _losses(change: Change) -> str:
    waiting = [approval for approval in change.approvals if approval.is_pending]
    decided = [approval for approval in change.approvals if not approval.is_pending]
    withdrawn = f" Withdraws {titles(waiting)}." if waiting else ""
    return withdrawn + (f" Drops the decision on {titles(decided)}." if decided else "")


def _require_graph(thread: Thread) -> None:
    if thread.graph not in config.current().graphs:
        raise Conflict("No graph in the config claims this thread, so no worker can run it.")


def _order(change: Change, order: Order) -> None:
    change.set(change.thread, order=order)
    change.move(ThreadStatus.RUNNING)
    change.wake()
