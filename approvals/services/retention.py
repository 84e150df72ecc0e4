"""Deletes the checkpoints of threads that ended long ago. Approvals and events stay."""

from collections.abc import Collection, Iterator
from datetime import datetime

from django.db import connection, transaction
from django.db.models import F, Q, QuerySet

from approvals import config, rows
from approvals.errors import Invalid
from approvals.models import EventType, Graph, Role, Thread, ThreadStatus
from approvals.services.actors import Actor
from approvals.services.change import Change

BATCH = 100
CHECKPOINT_TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")

# Another program can give an ended thread a new turn without our rows changing, so the
# checkpoints themselves are asked: when was the last one saved, and does it wait for an answer?
LATEST = """
    SELECT wanted.id, c.checkpoint_id, (c.checkpoint ->> 'ts')::timestamptz, EXISTS (
        SELECT FROM checkpoint_writes w
        WHERE (w.thread_id, w.checkpoint_ns, w.checkpoint_id) = (wanted.id, '', c.checkpoint_id)
          AND channel = '__interrupt__')
    FROM unnest(%s::text[]) AS wanted(id), LATERAL (
        SELECT * FROM checkpoints WHERE thread_id = wanted.id AND checkpoint_ns = ''
        ORDER BY checkpoint_id DESC LIMIT 1) c"""

# One statement, so that it sees the tables at one instant. A turn that has saved anything by then
# keeps its thread whole, and what a turn saves later is never deleted.
DELETE_UNMOVED = """
    WITH unmoved AS (
        SELECT id FROM unnest(%s::text[], %s::text[]) AS seen(id, checkpoint_id)
        WHERE checkpoint_id = (
            SELECT max(checkpoint_id) FROM checkpoints
            WHERE thread_id = seen.id AND checkpoint_ns = '')),
    {}
    SELECT id FROM unmoved""".format(
    ", ".join(
        f"no_{table} AS (DELETE FROM {table} WHERE thread_id = ANY(ARRAY(TABLE unmoved)))"
        for table in CHECKPOINT_TABLES
    )
)


def prune(
    before: datetime, *, actor: Actor, named: Collection[str] = (), rehearse: bool = False
) -> Iterator[list[Thread]]:
    """Yield each batch once it is committed. Foreign threads go only from the `named` graphs."""
    actor.require(Role.ADMIN)
    for batch in _batches(_candidates(before, named)):
        with transaction.atomic():
            locked = batch if rehearse else batch.select_for_update(no_key=True, skip_locked=True)
            at_rest = _at_rest(list(locked), before, named)
            threads = list(at_rest) if rehearse else _prune(at_rest, actor)
        yield threads


def delete_checkpoints(thread_ids: list[str]) -> None:
    with connection.cursor() as cursor:
        for table in CHECKPOINT_TABLES:
            cursor.execute(f"DELETE FROM {table} WHERE thread_id = ANY(%s)", [thread_ids])


def _candidates(before: datetime, named: Collection[str]) -> QuerySet[Thread]:
    graphs = config.current().graphs
    if unknown := set(named) - {*graphs, *Graph.objects.values_list("name", flat=True)}:
        raise Invalid(f"There is no graph {min(unknown)!r}. The graphs are: {', '.join(graphs)}.")
    remote = [name for name, graph in graphs.items() if not graph.path]
    return Thread.objects.filter(
        Q(started_here=True) | Q(graph__in=named),
        Q(pruned_at=None) | Q(pruned_at__lt=F("changed_at")),
        changed_at__lt=before,
        due_at=None,
    ).exclude(graph__in=remote)


def _batches(candidates: QuerySet[Thread]) -> Iterator[QuerySet[Thread]]:
    """Each keeps the candidates' conditions, so that they are checked again under the lock."""
    for status in (ThreadStatus.FINISHED, ThreadStatus.CLOSED):
        rest = ended = candidates.filter(status=status).order_by("changed_at", "id")
        while keys := list(rest.values_list("changed_at", "id")[:BATCH]):
            yield ended.filter(id__in=[key[1] for key in keys]).defer("state", "input")
            at, last = keys[-1]
            rest = ended.filter(changed_at__gte=at).exclude(changed_at=at, id__lte=last)


def _at_rest(threads: list[Thread], before: datetime, named: Collection[str]) -> dict[Thread, str]:
    """Each with the id of its last checkpoint."""
    by_id, found = {thread.id: thread for thread in threads}, {}
    for thread_id, checkpoint_id, saved_at, asks in rows.query(LATEST, list(by_id)):
        thread = by_id[thread_id]
        as_we_left_it = thread.position.partition(":")[0] == checkpoint_id
        if as_we_left_it or (thread.graph in named and saved_at < before and not asks):
            found[thread] = checkpoint_id
    return found


def _prune(at_rest: dict[Thread, str], actor: Actor) -> list[Thread]:
    deleted = rows.query(DELETE_UNMOVED, [one.id for one in at_rest], list(at_rest.values()))
    threads = [thread for thread in at_rest if (thread.id,) in deleted]
    batch = rows.Batch()
    for thread in threads:
        change = Change(thread, batch)
        change.set(thread, pruned_at=change.now, position="")
        change.record(EventType.THREAD_PRUNED, actor=actor)
    batch.flush()
    return threads
