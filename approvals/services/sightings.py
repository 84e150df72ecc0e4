"""Takes in what workers notice unasked: graphs, and threads that another program has touched."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import config, rows, values
from approvals.models import EventType, Graph, Thread, ThreadStatus, User
from approvals.services import changes, outbox, progress
from approvals.services.change import Change
from approvals.snapshots import Snapshot, Standing


@dataclass(frozen=True)
class Sighting:
    thread_id: str
    graph: str  # Empty where no graph claims the thread.
    requested_by: str
    seen: Snapshot | None  # None where it has not been read. A worker then looks at it.


@transaction.atomic
def note_graph(name: str, *, version: str = "", problem: str = "") -> None:
    """After a deploy or a change of config, each waiting thread is looked at again."""
    graph, _ = Graph.objects.select_for_update().get_or_create(name=name)
    graph.problem = values.printable(problem)
    if version:
        version = values.fingerprint([version, config.current().graph(name).model_dump_json()])
        if graph.version != version:
            graph.version = version
            _look_again(Thread.objects.filter(graph=name, status=ThreadStatus.PAUSED))
    graph.save()


def note_problem(name: str, problem: str) -> None:
    """Why a graph's server or receiver cannot be had, or "" once it can."""
    problem = values.printable(problem)
    Graph.objects.filter(name=name).exclude(problem=problem).update(problem=problem)


@transaction.atomic
def look_again(thread_ids: Collection[str]) -> None:
    _look_again(Thread.objects.filter(id__in=thread_ids))


def _look_again(threads: QuerySet[Thread]) -> None:
    # Locked in one order, so that two of these cannot deadlock. The sweep queues the jobs.
    locked = threads.order_by("id").select_for_update(no_key=True).values("id")
    Thread.objects.filter(id__in=locked).update(due_at=timezone.now())


def begin_anew(thread_id: str, graph: str, requested_by: str, *, was: str) -> None:
    """A new thread has paused under a deleted one's id, or the right graph now claims this one."""
    with changes.of_thread(thread_id) as change:
        thread = change.thread
        if thread.status == was and not thread.position:
            user = User.objects.named(requested_by)
            change.set(thread, graph=graph, started_here=False, attempts=0)
            change.set(thread, requested_by=requested_by, requester_id=user and user.pk)
            change.record(EventType.THREAD_DISCOVERED)
            change.move(ThreadStatus.RUNNING)
            change.wake()


def forget_unclaimed(thread_ids: Collection[str]) -> None:
    """An unclaimed thread is only a note to admins, with no history."""
    rows.query(
        """DELETE FROM approvals_thread WHERE id = ANY(%s) AND graph = '' AND log_length = 0
        RETURNING id""",
        list(thread_ids),
    )


@transaction.atomic
def adopt(sightings: Sequence[Sighting]) -> None:
    """Take in threads that are paused and unknown here."""
    batch = rows.Batch()
    configured = dict(Graph.objects.values_list("name", "configured_at"))
    email_is_on = outbox.email_is_on()
    people = {name: User.objects.named(name) for name in {one.requested_by for one in sightings}}
    for sighting in sightings:
        seen, requester = sighting.seen, people[sighting.requested_by]
        if seen and not seen.pauses and seen.standing is not Standing.UNREADABLE:
            continue
        thread = rows.new(
            Thread,
            id=sighting.thread_id,
            graph=sighting.graph,
            status=ThreadStatus.PAUSED,
            requested_by=sighting.requested_by,
            requester_id=requester.pk if requester else None,
        )
        change = Change(thread, batch)
        change.add(thread)
        if not thread.graph:
            continue
        change.configured_at = configured.get(thread.graph, change.now)
        change.email_is_on = email_is_on
        change.record(EventType.THREAD_DISCOVERED)
        if seen:
            progress.settle(change, seen)
            thread.created_at = thread.changed_at = min(seen.saved_at or change.now, change.now)
        thread.due_at = progress.next_look(change, seen) if seen else change.now
    batch.flush()
