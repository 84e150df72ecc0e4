"""What becomes of a thread whose server or receiver cannot be had just now."""

from datetime import datetime, timedelta

from approvals import values
from approvals.models import Delivery, Thread, ThreadStatus
from approvals.services import changes
from approvals.services.change import Change
from approvals.snapshots import Deliver, Step

SHORTEST_WAIT, LONGEST_WAIT = timedelta(seconds=1), timedelta(minutes=1)


def next_try(change: Change) -> datetime:
    """The longer a thread has waited, the less often it is tried."""
    waited = change.now - change.thread.changed_at
    return change.now + min(max(waited / 8, SHORTEST_WAIT), LONGEST_WAIT)


def postpone(
    thread: Thread, step: Step | None, cause: str, *, unread: bool, wait: timedelta
) -> None:
    """Nothing fails and nothing is withdrawn. `step` is the one that was under way, if any."""
    with changes.of_thread(thread.id) as change:
        if change.thread.status == ThreadStatus.CLOSED:
            change.set(change.thread, due_at=None)
            return
        # A server can be asked what became of an attempt. A receiver just gets it again.
        if isinstance(step, Deliver) and change.graph.callback:
            _end_attempt(change, step, unread=unread and not step.again)
        for interrupt in change.interrupts:
            if interrupt.delivery == Delivery.QUEUED:
                change.update(interrupt, {"reason": values.printable(cause)})
        change.set(change.thread, due_at=max(next_try(change), change.now + wait))


def _end_attempt(change: Change, step: Deliver, *, unread: bool) -> None:
    change.set(change.thread, attempts=0)
    for interrupt in change.interrupts:
        if interrupt.id == step.decision_id and unread and not interrupt.asked_again:
            change.set(interrupt, sent=False)
