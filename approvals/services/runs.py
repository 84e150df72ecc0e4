"""Starting a run."""

import json
import re
from typing import Any

from approvals import config, rows, values
from approvals.errors import Conflict, Invalid
from approvals.models import EventType, Order, Role, Thread, ThreadStatus
from approvals.services import changes
from approvals.services.actors import Actor
from approvals.services.change import Change

LONGEST_THREAD_ID = 255
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
HAS_CHECKPOINT = "EXISTS (SELECT FROM checkpoints WHERE thread_id = %s)"


def start(
    graph: str, thread_id: str, given: Any, *, actor: Actor, new_turn: bool = False
) -> Thread:
    actor.require(Role.REQUESTER)
    if config.current().graph(graph).callback:
        raise Invalid(
            f"The graph {graph!r} is run by its own program, so it cannot be started here.",
            field="graph",
        )
    require_thread_id(thread_id)
    if given is None:  # LangGraph takes None as "go on from the checkpoint".
        raise Invalid("The input is missing.", field="input")
    values.require_storable(given, "The input", field="input")
    if new_turn and Thread.objects.filter(id=thread_id).exists():
        with changes.of_thread(thread_id) as change:
            _require_room_for_a_turn(change.thread, graph, actor)
            _queue(change, given, actor)
        return change.thread
    change = Change(
        rows.new(Thread, id=thread_id, graph=graph, status=ThreadStatus.RUNNING, started_here=True)
    )
    change.thread.created_at = change.thread.changed_at = change.now
    change.add(change.thread)
    _queue(change, given, actor)
    if not change.batch.flush(rows.Proviso(change.thread, f"NOT {HAS_CHECKPOINT}", thread_id)):
        raise Conflict(f"The thread id {thread_id!r} is already in use.")
    return change.thread


def has_checkpoint(thread_id: str) -> bool:
    return bool(rows.query(f"SELECT {HAS_CHECKPOINT}", thread_id)[0][0])


def parse_input(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The input is not valid JSON: {error}.", field="input") from None


def require_thread_id(thread_id: str) -> None:
    require_name(thread_id, "The thread id", field="thread_id")


def require_name(text: str, what: str, *, field: str) -> None:
    if not text.strip():
        flaw = "is empty"
    elif text != text.strip():
        flaw = "begins or ends with a space"
    elif len(text) > LONGEST_THREAD_ID:
        flaw = f"is longer than {LONGEST_THREAD_ID} characters"
    elif CONTROL.search(text):
        flaw = "holds a control character"
    else:
        return
    raise Invalid(f"{what} {flaw}.", field=field)


def _require_room_for_a_turn(thread: Thread, graph: str, actor: Actor) -> None:
    if actor.user and thread.requested_by and not thread.was_requested_by(actor.user):
        raise Conflict(f"The thread {thread.id!r} is someone else's.")
    if thread.graph != graph:
        raise Conflict(f"The thread {thread.id!r} belongs to another graph.")
    if thread.status != ThreadStatus.FINISHED:
        raise Conflict(f"The thread {thread.id!r} is {thread.status}, and takes no new turn.")
    if thread.pruned_at or thread.erased_at:
        raise Conflict(
            f"The data of the thread {thread.id!r} was deleted, so it takes no new turn."
        )


def _queue(change: Change, given: Any, actor: Actor) -> None:
    user = actor.user
    change.set(
        change.thread, requested_by=user.username if user else "", requester_id=user and user.pk
    )
    change.set(change.thread, order=Order.START, input=given)
    change.move(ThreadStatus.RUNNING)
    change.record(EventType.THREAD_STARTED, actor=actor)
    change.wake()
