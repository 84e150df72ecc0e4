"""Makes a thread's approvals agree with what its runtime sees. Doing so twice changes nothing."""

from typing import Any

from approvals import masks, values
from approvals.models import Delivery, EventType, Interrupt
from approvals.services import interrupts, questions
from approvals.services.change import Change
from approvals.services.questions import Reading
from approvals.snapshots import Cause, Snapshot, Standing

LARGEST_STATE = 256 * 2**10
LONGEST_ERROR = 2_000
CHANGED = "The graph now asks something else, so it is being asked again."
IN_DOUBT = "The run was cut short, and may or may not have read the decision."


def reconcile(change: Change, seen: Snapshot) -> None:
    if seen.standing is Standing.UNREADABLE:
        return
    graph, state = change.graph, questions.readable(seen.state)
    in_hand = _in_hand(change, seen)
    unmatched = {pause.id: Reading(pause, graph, in_hand) for pause in seen.pauses}
    for interrupt in list(change.interrupts):
        reading = unmatched.get(interrupt.key)
        if reading is None:
            _end(change, interrupt, seen)
        elif reason := _spoiled(interrupt, reading):
            interrupts.end(change, interrupt, Delivery.DROPPED, reason)
            change.flush()  # Its key is about to be used again.
        else:
            del unmatched[interrupt.key]
            if not interrupt.delivery:
                questions.refresh(change, interrupt, reading)
    first_sight = not (change.thread.started_here or change.thread.position)
    asked_at = min(seen.saved_at or change.now, change.now) if first_sight else change.now
    for reading in unmatched.values():
        backlog = first_sight and asked_at < change.configured_at
        questions.open_interrupt(change, reading, asked_at, backlog=backlog)
    if seen.position != change.thread.position:
        kept = _within_size(masks.Mask(graph.mask, in_hand)(state))
        change.set(change.thread, position=seen.position, state=kept)
    waiting_on = [pause.path[-1] for pause in seen.pauses if pause.path]
    change.update(change.thread, {"waiting_on": list(dict.fromkeys(waiting_on))})


def _end(change: Change, interrupt: Interrupt, seen: Snapshot) -> None:
    cause = Cause.DELETED if seen.standing is Standing.GONE else seen.cause
    in_our_step = bool(change.thread.attempts) and not seen.unread
    if interrupt.sent and _took_our_answer(cause, seen, in_our_step=in_our_step):
        interrupts.end(change, interrupt, Delivery.DELIVERED)
        return
    if interrupt.sent:
        interrupts.end(change, interrupt, Delivery.FAILED, f"{IN_DOUBT} {cause.value}")
    elif cause is Cause.ANSWERED and (seen.error or in_our_step):
        interrupts.end(change, interrupt, Delivery.DROPPED, "The graph no longer asks this.")
        return
    else:
        interrupts.end(change, interrupt, Delivery.DROPPED, cause.value)
    if cause is Cause.ANSWERED:  # That answer passed none of the rules.
        change.set(change.thread, answered_elsewhere=True)
        change.record(EventType.THREAD_ANSWERED_ELSEWHERE, interrupt.loaded_approvals[0])


def _took_our_answer(cause: Cause, seen: Snapshot, *, in_our_step: bool) -> bool:
    """A question that outlived our attempt, and is gone now, was ended by someone else."""
    if cause in (Cause.WITHDRAWN, Cause.REFUSED, Cause.OUR_RUN):  # The other side tells us so.
        return True
    if cause in (Cause.RESTARTED, Cause.UPDATED):
        return in_our_step and seen.after_step
    return in_our_step and cause is Cause.ANSWERED


def _spoiled(interrupt: Interrupt, reading: Reading) -> str:
    """Why the answer that people gave, or are giving, must not go to this pause."""
    if interrupt.sent:  # Whether the graph has read it is not known yet.
        return ""
    if interrupt.fingerprint != reading.fingerprint:
        return CHANGED
    return reading.pause.hazard if interrupt.delivery else ""


def _within_size(state: Any) -> Any:
    """The state is kept to be looked at, so a field that is too large for that is left out."""
    if isinstance(state, dict):
        return {name: _field_within_size(value) for name, value in state.items()}
    return _field_within_size(state)


def _field_within_size(value: Any) -> Any:
    size = len(values.dumps(value)) if isinstance(value, dict | list | str | bytes) else 0
    return value if size <= LARGEST_STATE else f"({size >> 10:,} KB, not kept)"


def safe_error(change: Change, seen: Snapshot, error: str) -> str:
    """An error may quote anything that the graph had in hand."""
    mask = masks.Mask(change.graph.mask, _in_hand(change, seen), error)
    return values.printable(mask(error))[:LONGEST_ERROR]


def _in_hand(change: Change, seen: Snapshot) -> list[Any]:
    """Everything from which a mask can learn the values that it must hide."""
    if not change.graph.mask:
        return []
    payloads = (pause.payload for pause in seen.pauses)
    sources = [seen.state, seen.before, change.thread.input, *payloads]
    return [questions.readable(source) for source in sources]
