"""How interrupts, and the approvals on them, end."""

from approvals.models import ApprovalStatus, Delivery, EventType, Interrupt, Notice, ThreadStatus
from approvals.services.actors import SYSTEM, Actor
from approvals.services.change import Change

EVENTS = {
    Delivery.DELIVERED: EventType.DECISION_DELIVERED,
    Delivery.FAILED: EventType.DECISION_FAILED,
    Delivery.DROPPED: EventType.DECISION_DROPPED,
}


def report(change: Change, interrupt: Interrupt, delivery: Delivery, reason: str = "") -> None:
    """Say what became of the decisions on an interrupt."""
    if interrupt.delivery == delivery:
        return
    change.set(interrupt, delivery=delivery, reason=reason)
    if delivery == Delivery.DELIVERED:
        change.delivered.add(interrupt.id)
    for approval in interrupt.loaded_approvals:
        if approval.delivery:
            change.record(EVENTS[delivery], approval, reason=reason)
            if delivery != Delivery.DELIVERED:
                for voter in {vote.user_id for vote in approval.live_votes if vote.user_id}:
                    change.add(Notice(user_id=voter, approval_id=approval.id))


def end(change: Change, interrupt: Interrupt, delivery: Delivery, reason: str = "") -> None:
    """The thread no longer waits here. What is still pending is withdrawn."""
    for approval in interrupt.loaded_approvals:
        if approval.is_pending:
            status = ApprovalStatus.WITHDRAWN
            change.set(
                approval, status=status, note=reason, decided_at=change.now, claimed_by_id=None
            )
            change.record(EventType.APPROVAL_WITHDRAWN, approval, outcome=status, reason=reason)
    report(change, interrupt, delivery, reason)
    change.set(interrupt, is_open=False, ended_at=change.now)
    change.interrupts.remove(interrupt)


def close_thread(change: Change, reason: str, *, actor: Actor = SYSTEM) -> None:
    for interrupt in list(change.interrupts):
        unsure = interrupt.sent and interrupt.delivery == Delivery.FAILED
        end(change, interrupt, Delivery.FAILED if unsure else Delivery.DROPPED, reason)
    change.set(change.thread, order="", input=None, due_at=None, waiting_on=[])
    change.move(ThreadStatus.CLOSED, reason)
    change.record(EventType.THREAD_CLOSED, actor=actor, reason=reason)
