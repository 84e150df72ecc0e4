"""How a callback graph's thread stands. Nothing but our own rows can tell.

A report may arrive at any moment, even while a worker delivers. So these snapshots are made in
the very change that acts on them.
"""

from collections.abc import Sequence
from dataclasses import replace

from approvals.dialects import Pause
from approvals.models import Delivery, Interrupt
from approvals.services import interrupts
from approvals.services.change import Change
from approvals.services.reconcile import reconcile
from approvals.snapshots import Cause, Receipt, Snapshot, Standing

POSITION = "reported"


def pauses(change: Change) -> list[Pause]:
    """The open questions, as they were stored."""
    change.flush()
    stored = Interrupt.objects.filter(thread=change.thread, is_open=True).defer("conversation")
    return [
        Pause(
            one.key,
            one.payload,
            tuple(one.path),
            one.schema,
            hazard=one.hazard,
            fingerprint=one.fingerprint,
        )
        for one in stored.order_by("id")
    ]


def asking(asked: Sequence[Pause]) -> Snapshot:
    standing = Standing.PAUSED if asked else Standing.FINISHED
    return Snapshot(standing, POSITION, asked, cause=Cause.WITHDRAWN)


def take_off(change: Change, key: str, cause: Cause = Cause.WITHDRAWN) -> None:
    """The program no longer asks this. It counts as delivered where its reply was sent."""
    rest = [pause for pause in pauses(change) if pause.id != key]
    reconcile(change, replace(asking(rest), cause=cause))
    change.flush()  # Its key may be used again.


def complete(change: Change, seen: Snapshot) -> Snapshot:
    """Fill in what a callback's runtime cannot know."""
    asked = _receive(change, seen.receipt) if seen.receipt else pauses(change)
    return replace(asking(asked), after_step=seen.after_step, repeatable=seen.repeatable)


def _receive(change: Change, receipt: Receipt) -> list[Pause]:
    """Act on the receiver's answer, and return what is asked after it."""
    asked = pauses(change)
    interrupt = next((one for one in change.interrupts if one.id == receipt.decision_id), None)
    if interrupt is None:  # A further question has taken its place meanwhile.
        if not receipt.taken:
            ended = Interrupt.objects.get(id=receipt.decision_id)
            ended.loaded_approvals = list(ended.approvals.all())
            interrupts.report(change, ended, Delivery.DROPPED, Cause.REFUSED.value)
        return asked
    change.set(interrupt, sent=receipt.taken)
    take_off(change, interrupt.key, Cause.REFUSED)
    return [pause for pause in asked if pause.id != interrupt.key or interrupt.asked_again]
