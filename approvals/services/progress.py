"""Decides, from what a runtime sees, how a thread stands and what a worker does with it next.

A worker calls `advance` with a snapshot, carries out the step that it gets, and calls again with
the snapshot after that. `attempts` is committed before each step and cleared after it, so a
worker that finds it set knows that the one before died in the middle.
"""

from datetime import datetime, timedelta

from approvals import dialects, durations
from approvals.dialects import redacted, schemas
from approvals.errors import Invalid
from approvals.models import Delivery, EventType, Interrupt, Order, Thread, ThreadStatus, User
from approvals.services import change as changes
from approvals.services import decisions, interrupts, postponing, reported
from approvals.services.change import Change
from approvals.services.questions import Reading
from approvals.services.reconcile import reconcile, safe_error
from approvals.snapshots import Cause, Continue, Deliver, Redo, Snapshot, Standing, Start, Step

MOST_ATTEMPTS = 10  # A node that takes its worker down with it must not do so for ever.
RUN_AFTER_UPDATE = timedelta(seconds=5)  # A program that means to go on does so at once.


def advance(before: Thread, seen: Snapshot, *, may_run: bool) -> tuple[Thread, Step | None]:
    """`before` is the thread as it was read before the snapshot was taken."""
    with changes.of_thread(before.id) as change:
        thread = change.thread
        woken_since = thread.due_at != before.due_at
        step = None if thread.status == ThreadStatus.CLOSED else settle(change, seen)
        if step and may_run:
            _begin(change, step)
        elif step:
            change.wake()
        elif not woken_since:
            change.update(thread, {"due_at": next_look(change, seen)})
    return thread, step if may_run else None


def settle(change: Change, seen: Snapshot) -> Step | None:
    """Bring the thread's rows up to date, and return the step that is due, if any."""
    thread = change.thread
    if seen.standing is Standing.BUSY:
        _bear_with_server(change)
        return None
    if seen.standing is Standing.AS_REPORTED:
        seen = reported.complete(change, seen)
    if seen.repeatable:
        change.update(thread, {"attempts": 0})
    moved = seen.position != thread.position
    unbegun = not thread.attempts or (not moved and (seen.stopped or not seen.after_step))
    if thread.order == Order.START and unbegun and not seen.error:
        return _start(change, seen)
    died = bool(thread.attempts) and not seen.after_step
    _note_requester(change, seen)
    if seen.unread:
        _take_back(change, safe_error(change, seen, seen.error))
    existed = bool(thread.position)
    reconcile(change, seen)
    if seen.standing is Standing.GONE and existed:
        interrupts.close_thread(change, Cause.DELETED.value)
    elif trouble := _trouble(change, seen, died=died, moved=moved):
        _fail(change, safe_error(change, seen, trouble))
    elif thread.status != ThreadStatus.FAILED or _has_recovered(change, seen, moved=moved):
        return _next_step(change, seen, died=died)
    return None


def _bear_with_server(change: Change) -> None:
    thread, limit = change.thread, change.graph.time_limit
    if thread.status == ThreadStatus.RUNNING and change.now > thread.changed_at + limit:
        _fail(change, f"The server has not ended the run within {durations.spell(limit)}.")


def _start(change: Change, seen: Snapshot) -> Step | None:
    thread = change.thread
    expected = Standing.FINISHED if thread.position else Standing.GONE
    if seen.standing is not expected:
        change.set(thread, order="", input=None)
        reconcile(change, seen)
        _fail(change, "The run did not start: another program used this thread in the meantime.")
        return None
    if seen.stopped:
        change.set(thread, attempts=0)
    change.update(thread, {"position": seen.position})
    return Start(thread.input)


def _take_back(change: Change, error: str = "") -> None:
    """What was sent is known not to have been read."""
    for interrupt in change.interrupts:
        if interrupt.sent:
            change.set(interrupt, sent=False)
            if error:
                interrupts.report(change, interrupt, Delivery.FAILED, error)


def _note_requester(change: Change, seen: Snapshot) -> None:
    """Kept from the first sight of each turn, since a resume drops it from the metadata."""
    thread = change.thread
    new_turn = thread.status == ThreadStatus.FINISHED or not thread.requested_by
    if new_turn and seen.requested_by not in ("", thread.requested_by):
        user = User.objects.named(seen.requested_by)
        change.set(thread, requested_by=seen.requested_by, requester_id=user and user.pk)


def _is_cut_short(change: Change, seen: Snapshot) -> bool:
    """Whether the last step may have left work half done."""
    return seen.standing is Standing.MIDWAY or any(one.sent for one in change.interrupts)


def _trouble(change: Change, seen: Snapshot, *, died: bool, moved: bool) -> str:
    """Why this thread needs an admin, or ""."""
    thread, graph = change.thread, change.graph
    nodes = " and ".join(seen.next or thread.waiting_on) or "its last step"
    if seen.error:
        return seen.error
    if thread.order in (Order.RETRY, Order.ASK_AGAIN) and not thread.attempts:
        return "There is no checkpoint to go on from." if seen.standing is Standing.GONE else ""
    if seen.past_error and moved and not seen.after_step:
        return seen.past_error
    if died and _is_cut_short(change, seen):
        if graph.idempotent and thread.attempts < MOST_ATTEMPTS:
            return ""
        return (
            f"The worker stopped while running {nodes}, which may or may not have had its effect. "
            "Find out which before you retry."
        )
    if seen.standing is not Standing.MIDWAY or seen.stopped or thread.order == Order.CONTINUE:
        return ""
    if seen.after_step:
        return f"The run ended before {nodes} had finished, and asks no question."
    if thread.status == ThreadStatus.FAILED or change.now < _patience_ends(change, seen):
        return ""
    if seen.cause is Cause.UPDATED:
        return f"Another program changed the state and left {nodes} to be run. Retry runs it."
    limit = durations.spell(graph.time_limit)
    return f"Another program began {nodes} and has not finished within {limit}."


def _patience_ends(change: Change, seen: Snapshot) -> datetime:
    """A dead program looks like a slow one, so after a while a person must judge."""
    wait = RUN_AFTER_UPDATE if seen.cause is Cause.UPDATED else change.graph.time_limit
    return (seen.saved_at or change.thread.changed_at) + wait


def next_look(change: Change, seen: Snapshot) -> datetime | None:
    running = change.thread.status == ThreadStatus.RUNNING
    if running and seen.standing is Standing.BUSY:
        return postponing.next_try(change)
    return _patience_ends(change, seen) if running and seen.standing is Standing.MIDWAY else None


def _fail(change: Change, error: str) -> None:
    thread = change.thread
    for interrupt in change.interrupts:
        if interrupt.delivery == Delivery.QUEUED and (interrupt.sent or not thread.attempts):
            interrupts.report(change, interrupt, Delivery.FAILED, error)
    change.set(thread, order="", input=None, attempts=0)
    if (thread.status, thread.error) != (ThreadStatus.FAILED, error):
        change.move(ThreadStatus.FAILED, error)
        change.record(EventType.THREAD_FAILED, error=error)


def _has_recovered(change: Change, seen: Snapshot, *, moved: bool) -> bool:
    """Another program has brought a failed thread to rest."""
    undelivered = any(one.delivery == Delivery.FAILED for one in change.interrupts)
    return moved and not undelivered and seen.standing in (Standing.FINISHED, Standing.PAUSED)


def _next_step(change: Change, seen: Snapshot, *, died: bool) -> Step | None:
    thread = change.thread
    if seen.after_step or died:
        _wind_up_attempt(change, seen, died=died)
    step: Step | None = None
    if thread.order == Order.ASK_AGAIN and seen.standing is not Standing.FINISHED:
        step = Redo()
    elif thread.order and (_is_cut_short(change, seen) or seen.past_error):
        sent = {one.key for one in change.interrupts if one.sent}
        step = Continue(sent, unasked=died)
    else:
        change.update(thread, {"order": "", "attempts": 0})
        if seen.standing is Standing.PAUSED:
            queued = (one for one in change.interrupts if one.delivery == Delivery.QUEUED)
            if interrupt := next(queued, None):
                return _delivery(change, interrupt, seen)
    if step or seen.standing is Standing.MIDWAY:
        change.move(ThreadStatus.RUNNING)
    elif seen.standing is Standing.PAUSED:
        change.move(
            ThreadStatus.PAUSED, next((i.hazard for i in change.interrupts if i.hazard), "")
        )
    elif thread.status != ThreadStatus.FINISHED:
        change.move(ThreadStatus.FINISHED)
        change.record(EventType.THREAD_FINISHED)
    return step


def _wind_up_attempt(change: Change, seen: Snapshot, *, died: bool) -> None:
    thread = change.thread
    if thread.order == Order.START:
        change.set(thread, input=None)
    if died and _is_cut_short(change, seen):
        change.set(thread, order=Order.CONTINUE)
        change.record(EventType.THREAD_RECOVERED, nodes=list(seen.next))
    else:
        change.set(thread, order=Order.CONTINUE if seen.stopped else "", attempts=0)
        if not seen.stopped and any(one.sent for one in change.interrupts):
            # The graph went on as far as it could and still asks, so the reply never arrived.
            _take_back(change)
            reconcile(change, seen)


def _delivery(change: Change, interrupt: Interrupt, seen: Snapshot) -> Deliver | None:
    """The reply is built from the live payload, with its own types and no masks, if we have it."""
    pause = next(pause for pause in seen.pauses if pause.id == interrupt.key)
    answers = [decisions.answer_of(approval) for approval in interrupt.loaded_approvals]
    dialect, replies = dialects.BY_NAME[interrupt.dialect], change.graph.replies(pause.path)
    try:
        reply = dialect.reply(pause, replies, answers)
        schemas.enforce(pause.schema, reply)
        is_redacted = pause.fingerprint and Reading(pause, change.graph, None).is_redacted
        if is_redacted and redacted.needs_masked(dialect, pause, replies, answers):
            raise Invalid(f"The reply {redacted.NEEDS_MASKED}")
    except Invalid as refusal:
        _fail(change, safe_error(change, seen, f"The decision was not sent. {refusal}"))
        return None
    change.move(ThreadStatus.RUNNING)
    decided_at = max(one.decided_at or change.now for one in interrupt.loaded_approvals)
    return Deliver(pause, reply, interrupt.id, decided_at, again=interrupt.sent)


def _begin(change: Change, step: Step) -> None:
    thread = change.thread
    change.set(thread, attempts=thread.attempts + 1)
    for interrupt in list(change.interrupts):
        if isinstance(step, Deliver) and interrupt.key == step.pause.id:
            change.set(interrupt, sent=True)
        elif isinstance(step, Redo):
            failed = interrupt.delivery == Delivery.FAILED
            interrupts.end(
                change,
                interrupt,
                Delivery.FAILED if failed else Delivery.DROPPED,
                Cause.ASKED_AGAIN.value,
            )
