"""What the program of a callback graph tells us: that it asks a question, or no longer does."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.db import transaction

from approvals import config, dialects
from approvals.dialects import Pause
from approvals.errors import Conflict, Forbidden, Invalid, NotFound
from approvals.models import Approval, Delivery, EventType, Interrupt, Role, Thread, ThreadStatus
from approvals.services import changes, reported, runs
from approvals.services.actors import Actor
from approvals.services.change import Change
from approvals.services.questions import Reading
from approvals.services.reconcile import reconcile

MOST_OPEN_QUESTIONS = 500  # On one thread.


class Outcome(NamedTuple):
    approvals: list[Approval]
    is_new: bool


def report(
    graph: str,
    thread_id: str,
    pause: Pause,
    *,
    actor: Actor,
    requested_by: str = "",
    unique_id: bool = False,
) -> Outcome:
    """`unique_id` is the program's word that no other question will have this interrupt id."""
    settings = _settings(graph, thread_id, pause.id, actor)
    reading = _read(pause, settings)
    if requested_by := requested_by.strip():
        runs.require_name(requested_by, "requested_by", field="requested_by")
    with _thread_for_report(graph, thread_id, actor) as change:
        if same := _earlier_report(change, reading, unique_id=unique_id):
            return Outcome(list(same.approvals.order_by("position")), is_new=False)
        _note_requester(change, actor, requested_by)
        if (former := _open(change, pause.id)) and former.sent:
            reported.take_off(change, pause.id)  # It asks the next thing, so it took the reply.
        others = [one for one in reported.pauses(change) if one.id != pause.id]
        if len(others) >= MOST_OPEN_QUESTIONS:
            raise Conflict(f"A thread can have {MOST_OPEN_QUESTIONS} open questions at most.")
        reconcile(change, reported.asking([*others, pause]))
        _update_status(change)
        return Outcome(change.interrupts[-1].loaded_approvals, is_new=True)


def withdraw(graph: str, thread_id: str, key: str, *, actor: Actor) -> list[Approval]:
    """Withdrawing twice changes nothing. A decision that has not been sent is dropped."""
    _settings(graph, thread_id, key, actor)
    with changes.of_thread(thread_id) as change:
        _require_own(change.thread, graph, actor)
        latest = change.thread.interrupts.filter(key=key).order_by("id").last()
        if latest is None:
            raise NotFound(
                f"No question with the interrupt id {key!r} was reported on this thread."
            )
        if latest.is_open and latest.asked_again:
            change.set(latest, asked_again=False)
        elif latest.sent or latest.delivery == Delivery.DELIVERED:
            raise Conflict("The decision has already been sent. To refuse it, answer it with 410.")
        elif latest.is_open:
            reported.take_off(change, key)
            _update_status(change)
    return list(Approval.objects.filter(interrupt=latest).order_by("position"))


def _settings(graph: str, thread_id: str, key: str, actor: Actor) -> config.GraphConfig:
    actor.require(Role.REQUESTER)
    settings = config.current().graph(graph)
    if not settings.callback:
        raise Invalid(
            f"The graph {graph!r} has no callback, so its pauses are found, not reported.",
            field="graph",
        )
    if settings.reporters and actor.name.casefold() not in settings.reporters:
        raise Forbidden(f"{actor.name} is not among the reporters of the graph {graph!r}.")
    runs.require_thread_id(thread_id)
    runs.require_name(key, "The interrupt id", field="interrupt_id")
    return settings


def _read(pause: Pause, settings: config.GraphConfig) -> Reading:
    for node in pause.path:
        runs.require_name(node, "The node", field="node")
    reading = Reading(pause, settings, None)
    if reading.pause.hazard:
        raise Invalid(reading.pause.hazard, field="payload")
    if reading.is_redacted and _tools(reading.pause, settings) != _tools(reading.stored, settings):
        raise Invalid(
            "The graph's mask hides a part of this payload that says what is asked, such as a "
            "tool's name. A callback graph keeps only the masked payload.",
            field="payload",
        )
    return reading


def _tools(pause: Pause, settings: config.GraphConfig) -> list[str]:
    asked = dialects.recognise(pause).questions(pause, settings.replies(pause.path))
    return [question.tool for question in asked]


@contextmanager
def _thread_for_report(graph: str, thread_id: str, actor: Actor) -> Iterator[Change]:
    with transaction.atomic():
        unclaimed = Thread(id=thread_id, status=ThreadStatus.PAUSED)
        Thread.objects.bulk_create([unclaimed], ignore_conflicts=True)
        with changes.of_thread(thread_id) as change:
            thread = change.thread
            if not thread.graph:
                _claim(change, graph, actor)
            _require_own(thread, graph, actor)
            if thread.status == ThreadStatus.CLOSED or thread.erased_at:
                raise Conflict(f"The thread {thread_id!r} was closed, and takes no more questions.")
            yield change


def _claim(change: Change, graph: str, actor: Actor) -> None:
    thread = change.thread
    if runs.has_checkpoint(thread.id) and config.current().claim(thread.id):
        raise Conflict(f"The thread {thread.id!r} belongs to another graph.")
    change.set(thread, graph=graph, position=reported.POSITION, requested_by="", requester_id=None)
    change.record(EventType.THREAD_DISCOVERED, actor=actor)


def _require_own(thread: Thread, graph: str, actor: Actor) -> None:
    """The reporters that a graph names share its threads. Without such a list, nobody does."""
    if thread.graph != graph:
        raise Conflict(f"The thread {thread.id!r} belongs to another graph.")
    foreign = actor.user and thread.requester_id not in (None, actor.user.pk)
    if foreign and not config.current().graph(graph).reporters:
        raise Conflict(f"The thread {thread.id!r} is someone else's.")


def _note_requester(change: Change, actor: Actor, requested_by: str) -> None:
    """Neither the reporter nor the person that it names may vote."""
    thread = change.thread
    name, before = requested_by or thread.requested_by or actor.name, thread.requested_by
    if change.interrupts and before.casefold() not in (name.casefold(), actor.name.casefold()):
        raise Conflict(f"The open questions of this thread were requested by {before}.")
    change.update(thread, {"requested_by": name, "requester_id": actor.user and actor.user.pk})


def _open(change: Change, key: str) -> Interrupt | None:
    return next((one for one in change.interrupts if one.key == key), None)


def _earlier_report(change: Change, reading: Reading, *, unique_id: bool) -> Interrupt | None:
    key, fingerprint = reading.pause.id, reading.fingerprint
    if interrupt := _open(change, key):
        if interrupt.fingerprint != fingerprint:
            return None
        if interrupt.sent and not unique_id:
            # A repeat, or the same question once more from a program that has the reply? Asking
            # anew now could lose the decision, so that waits for the receiver's answer.
            change.set(interrupt, asked_again=True)
        return interrupt
    answered = change.thread.interrupts.filter(key=key, delivery=Delivery.DELIVERED)
    return answered.filter(fingerprint=fingerprint).last() if unique_id else None


def _update_status(change: Change) -> None:
    """What is running has a worker on the way, and what has failed waits for an admin."""
    thread = change.thread
    queued = any(one.delivery == Delivery.QUEUED for one in change.interrupts)
    if queued or thread.status == ThreadStatus.FAILED:
        return
    change.move(ThreadStatus.PAUSED if change.interrupts else ThreadStatus.FINISHED)
    if not change.interrupts:
        change.record(EventType.THREAD_FINISHED)
