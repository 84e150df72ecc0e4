"""The state machine that takes a thread from rest to rest.

A worker calls `advance` with a snapshot, carries out the step that it gets, and calls again with
the snapshot after that. Between two calls it may die, so all that it knows is in three columns:

    thread.order      what is to be done, other than deliver decisions
    thread.attempts   committed before each step and cleared after it: found set, a worker died
    interrupt.sent    committed before a reply leaves, and cleared only if it surely went unread

`settle` never assumes that its step will be taken, so a second call gives the same step.
"""

from datetime import datetime

from approvals import dialects, values
from approvals.dialects import redacted, schemas
from approvals.errors import Invalid
from approvals.models import Delivery, EventType, Interrupt, Order, ThreadStatus, User
from approvals.services import changes, decisions, interrupts, postponing, reported, troubles
from approvals.services.change import Change
from approvals.services.questions import Reading
from approvals.services.reconcile import reconcile, safe_error
from approvals.services.troubles import Visit
from approvals.snapshots import Cause, Continue, Deliver, Redo, Snapshot, Standing, Start, Step


def advance(before: Change, seen: Snapshot, *, may_run: bool) -> tuple[Change, Step | None]:
    """`before` is the thread as it was read, or last advanced, before the snapshot was taken."""
    was_due_at = before.thread.due_at

    def work(change: Change) -> tuple[Change, Step | None]:
        thread = change.thread
        woken_since = thread.due_at != was_due_at
        step = None if thread.status == ThreadStatus.CLOSED else settle(change, seen)
        if step and may_run:
            _begin(change, step)
        elif step:
            change.wake()
        elif not woken_since:
            change.update(thread, {"due_at": next_look(change, seen)})
        return change, step if may_run else None

    return changes.apply(before, work)


def settle(change: Change, seen: Snapshot) -> Step | None:
    """Bring the thread's rows up to date, and return the step that is due, if any."""
    if seen.standing is Standing.AS_REPORTED:
        seen = reported.complete(change, seen)
    if seen.repeatable:
        change.update(change.thread, {"attempts": 0})
    visit = Visit.of(change, seen)
    if seen.standing is Standing.BUSY:
        if trouble := troubles.with_a_busy_server(change):
            _fail(visit, trouble)
        return None
    step = _start(visit) if _is_yet_to_start(visit) else _carry_on(visit)
    if visit.moved and not isinstance(step, Start):  # Until then, a retry can start with it.
        change.set(change.thread, input=None)
    return step


def next_look(change: Change, seen: Snapshot) -> datetime | None:
    """A thread at rest waits to be woken. One that another program runs may never wake us."""
    if change.thread.status != ThreadStatus.RUNNING:
        return None
    if seen.standing is Standing.BUSY:
        return postponing.next_try(change)
    return troubles.patience_ends(change, seen) if seen.standing is Standing.MIDWAY else None


def _is_yet_to_start(visit: Visit) -> bool:
    """No node runs before the input is saved, so a start that saved nothing did nothing."""
    thread, seen = visit.change.thread, visit.seen
    if seen.error:
        return False
    if thread.order == Order.START:
        return not thread.attempts or (not visit.moved and (visit.died or seen.stopped))
    return thread.order == Order.RETRY and not visit.moved and thread.input is not None


def _start(visit: Visit) -> Start | None:
    change, seen, thread = visit.change, visit.seen, visit.change.thread
    if seen.standing is not (Standing.FINISHED if thread.position else Standing.GONE):
        reconcile(change, seen)
        _fail(visit, "The run did not start: another program used this thread in the meantime.")
        change.set(thread, input=None)
        return None
    if thread.attempts >= troubles.MOST_ATTEMPTS:
        _fail(visit, troubles.NO_HEADWAY)
        return None
    change.update(thread, {"order": Order.START.value, "position": seen.position})
    return Start(values.plain(thread.input))  # A copy, since the graph may change it.


def _carry_on(visit: Visit) -> Step | None:
    change = visit.change
    _take_in(visit)
    if visit.deleted:
        interrupts.close_thread(change, Cause.DELETED.value)
    elif trouble := troubles.find(visit):
        _fail(visit, trouble)
    elif change.thread.status != ThreadStatus.FAILED or visit.mended_elsewhere:
        _wind_up_attempt(visit)
        return _choose_step(visit)
    return None


def _take_in(visit: Visit) -> None:
    """Record what the snapshot shows, whatever is to follow from it."""
    change, seen, thread = visit.change, visit.seen, visit.change.thread
    _note_requester(change, seen)
    if seen.unread:
        _take_back(change, seen.error and safe_error(change, seen, seen.error))
    if thread.order == Order.CONTINUE and visit.moved and not thread.attempts:
        change.set(thread, order="")  # Another program has taken over the run that we put down.
    reconcile(change, seen)


def _note_requester(change: Change, seen: Snapshot) -> None:
    """A runtime names one only where a new turn does."""
    thread = change.thread
    if seen.requested_by not in ("", thread.requested_by):
        user = User.objects.named(seen.requested_by)
        change.set(thread, requested_by=seen.requested_by, requester_id=user and user.pk)


def _take_back(change: Change, error: str = "") -> None:
    """What was sent is known not to have been read."""
    for interrupt in change.interrupts:
        if interrupt.sent:
            change.set(interrupt, sent=False)
            if error:
                interrupts.report(change, interrupt, Delivery.FAILED, error)


def _fail(visit: Visit, trouble: str) -> None:
    """Decisions that merely stood in line behind a failed step stay queued for the retry."""
    change, thread = visit.change, visit.change.thread
    error = safe_error(change, visit.seen, trouble)
    for interrupt in change.interrupts:
        if interrupt.delivery == Delivery.QUEUED and (interrupt.sent or not thread.attempts):
            interrupts.report(change, interrupt, Delivery.FAILED, error)
    change.set(thread, order="", attempts=0)
    if (thread.status, thread.error) != (ThreadStatus.FAILED, error):
        change.move(ThreadStatus.FAILED, error)
        change.record(EventType.THREAD_FAILED, error=error)


def _wind_up_attempt(visit: Visit) -> None:
    """Turn the end of the last step, if there was one, into the order for the next."""
    change, seen, thread = visit.change, visit.seen, visit.change.thread
    if not thread.attempts:
        return
    if visit.died and visit.cut_short:
        change.set(thread, order=Order.CONTINUE)
    elif seen.stopped:
        change.set(thread, order=Order.CONTINUE, attempts=0)
    elif visit.reply_in_doubt:
        # The graph went as far as it could and still asks, so the reply never arrived. Sending
        # it again is no headway, and the attempts go on counting.
        change.set(thread, order="")
        _take_back(change)
        reconcile(change, seen)
    else:
        change.set(thread, order="", attempts=0)


def _choose_step(visit: Visit) -> Step | None:
    """An order comes first, then the oldest decision. With neither, the thread rests."""
    change, seen, thread = visit.change, visit.seen, visit.change.thread
    step: Step | None = None
    if thread.order == Order.ASK_AGAIN and seen.standing is not Standing.FINISHED:
        step = Redo()
    elif thread.order and visit.cut_short:
        step = Continue({one.key for one in change.interrupts if one.sent}, unasked=visit.died)
    else:
        change.update(thread, {"order": ""})
        queued = [one for one in change.interrupts if one.delivery == Delivery.QUEUED]
        if queued and seen.standing is Standing.PAUSED:
            return _delivery(visit, queued[0])
    if step:
        change.move(ThreadStatus.RUNNING)
    else:
        _rest(change, seen)
    return step


def _rest(change: Change, seen: Snapshot) -> None:
    change.update(change.thread, {"attempts": 0})
    if seen.standing is Standing.MIDWAY:
        change.move(ThreadStatus.RUNNING)
    elif seen.standing is Standing.PAUSED:
        hazards = (one.hazard for one in change.interrupts if one.hazard)
        change.move(ThreadStatus.PAUSED, next(hazards, ""))
    elif change.thread.status != ThreadStatus.FINISHED:
        change.move(ThreadStatus.FINISHED)
        change.record(EventType.THREAD_FINISHED)


def _delivery(visit: Visit, interrupt: Interrupt) -> Deliver | None:
    """The reply is built from the live payload, with its own types and no masks, if we have it."""
    change = visit.change
    pause = next(pause for pause in visit.seen.pauses if pause.id == interrupt.key)
    answers = [decisions.answer_of(approval) for approval in interrupt.loaded_approvals]
    dialect, replies = dialects.BY_NAME[interrupt.dialect], change.graph.replies(pause.path)
    try:
        reply = dialect.reply(pause, replies, answers)
        schemas.enforce(pause.schema, reply)
        is_redacted = pause.fingerprint and Reading(pause, change.graph, None).is_redacted
        if is_redacted and redacted.needs_masked(dialect, pause, replies, answers):
            raise Invalid(f"The reply {redacted.NEEDS_MASKED}")
    except Invalid as refusal:
        change.set(change.thread, attempts=0)
        _fail(visit, f"The decision was not sent. {refusal}")
        return None
    change.move(ThreadStatus.RUNNING)
    decided_at = max(one.decided_at or change.now for one in interrupt.loaded_approvals)
    return Deliver(pause, reply, interrupt.id, decided_at, again=interrupt.sent)


def _begin(change: Change, step: Step) -> None:
    """What the next worker must know, should this one die in the step."""
    thread = change.thread
    due_at = min(thread.due_at or change.now, change.now)
    change.set(thread, attempts=thread.attempts + 1, due_at=due_at)
    match step:
        case Deliver(pause):
            change.set(next(one for one in change.interrupts if one.key == pause.id), sent=True)
        case Continue(unasked=True):
            change.record(EventType.THREAD_RECOVERED)
        case Redo():
            for one in list(change.interrupts):
                outcome = Delivery.FAILED if one.delivery == Delivery.FAILED else Delivery.DROPPED
                interrupts.end(change, one, outcome, Cause.ASKED_AGAIN.value)
