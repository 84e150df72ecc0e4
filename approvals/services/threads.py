"""What an admin does with a thread that needs a person. Each call gives its reason."""

from collections.abc import Iterator
from contextlib import contextmanager

from approvals import config, rights
from approvals.errors import Conflict, Invalid
from approvals.models import Approval, Delivery, EventType, Order, Role, ThreadStatus
from approvals.services import change as changes
from approvals.services import decisions, interrupts
from approvals.services.actors import Actor
from approvals.services.change import Change


@contextmanager
def intervention(thread_id: str, actor: Actor, reason: str) -> Iterator[tuple[Change, str]]:
    actor.require(Role.ADMIN)
    reason = decisions.clean_note(reason, name="The reason")
    if not reason:
        raise Invalid("Give a reason.", field="reason")
    with changes.of_thread(thread_id) as change:
        yield change, reason


def pending(change: Change) -> list[Approval]:
    """The thread's pending approvals. Where there are none, says who got there first."""
    if found := [approval for approval in change.approvals if approval.is_pending]:
        return found
    last = change.thread.approvals.order_by("decided_at").last()
    raise rights.already_ended(last) if last else Conflict("Nothing is pending on this thread.")


def reject(thread_id: str, *, actor: Actor, reason: str) -> None:
    with intervention(thread_id, actor, reason) as (change, note):
        for approval in pending(change):
            if approval.is_pending:  # Rejecting a breakpoint withdraws the others.
                decisions.overrule(change, approval, actor=actor, note=note)


def retry(thread_id: str, *, actor: Actor, reason: str) -> None:
    """Go on from the last checkpoint, with the decisions that were made."""
    with intervention(thread_id, actor, reason) as (change, note):
        if change.thread.status != ThreadStatus.FAILED:
            raise Conflict(
                f"Only a failed thread can be retried, and this one is {change.thread.status}."
            )
        for interrupt in change.interrupts:
            if interrupt.delivery == Delivery.FAILED:
                change.set(interrupt, delivery=Delivery.QUEUED, reason="")
        change.record(EventType.THREAD_RETRIED, actor=actor, reason=note)
        _order(change, Order.RETRY)


def ask_again(thread_id: str, *, actor: Actor, reason: str) -> None:
    """Run the current step afresh, since LangGraph replays a stored answer for ever."""
    with intervention(thread_id, actor, reason) as (change, note):
        thread = change.thread
        if thread.status not in (ThreadStatus.FAILED, ThreadStatus.PAUSED) or not thread.error:
            raise Conflict(
                f"Only a jammed thread can be asked again, and this one is {thread.status}."
            )
        if change.graph.callback:
            raise Conflict("Only the program that runs this graph can have it ask again.")
        change.record(EventType.THREAD_ASKED_AGAIN, actor=actor, reason=note)
        _order(change, Order.ASK_AGAIN)


def close(thread_id: str, *, actor: Actor, reason: str) -> None:
    """Withdraw what is open, and never resume the thread again."""
    with intervention(thread_id, actor, reason) as (change, note):
        thread = change.thread
        if thread.status in (ThreadStatus.FINISHED, ThreadStatus.CLOSED):
            raise Conflict(f"This thread is already {thread.status}.")
        if thread.attempts:
            raise Conflict("A worker is running this thread. Close it once it has come to rest.")
        interrupts.close_thread(change, f"Closed by {actor.name}: {note}", actor=actor)


def _order(change: Change, order: Order) -> None:
    if change.thread.graph not in config.current().graphs:
        raise Conflict("No graph in the config claims this thread.")
    change.set(change.thread, order=order)
    change.move(ThreadStatus.RUNNING)
    change.wake()
