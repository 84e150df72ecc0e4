"""Finds the threads that other programs have paused or moved on."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from django.db import OperationalError

from approvals import config, rows
from approvals.models import ThreadStatus
from approvals.runtime import Runtime
from approvals.runtime.checkpointer import IS_OUTPUT, POSITION
from approvals.runtime.local import LocalRuntime
from approvals.services import sightings
from approvals.services.sightings import Sighting
from approvals.snapshots import Cause

logger = logging.getLogger(__name__)

PAGE = 500
OPEN = (ThreadStatus.RUNNING, ThreadStatus.PAUSED, ThreadStatus.FAILED)

# Both the threads that have checkpoints and ours that should have: those may have been deleted.
NEXT_IDS = "SELECT DISTINCT thread_id FROM checkpoints WHERE thread_id > %s ORDER BY 1 LIMIT %s"
NEXT_OPEN_IDS = """
    SELECT id FROM approvals_thread t WHERE id > %s AND status IN ('paused', 'failed')
      AND NOT EXISTS (SELECT FROM checkpoints WHERE thread_id = t.id) ORDER BY 1 LIMIT %s"""

_DELETED = f"(t.status = 'closed' AND t.error = '{Cause.DELETED.value}')"
_NEVER_READ = "(t.status = 'failed' AND t.position = '' AND NOT t.started_here)"
# Such a thread goes to whichever graph claims it now. Any other keeps its graph.
_FREE = f"(t.graph IS NULL OR t.graph = '' OR {_DELETED} OR {_NEVER_READ})"
# A resume drops the metadata of the run before it, so earlier checkpoints are asked too.
_TAG = f"""CASE WHEN {_FREE} THEN (
        SELECT metadata ->> '{{0}}' FROM checkpoints
        WHERE thread_id = c.thread_id AND checkpoint_ns = '' AND metadata ? '{{0}}'
        ORDER BY checkpoint_id DESC LIMIT 1) END"""
SURVEY = f"""
    SELECT wanted.id, t.graph, t.status, {_DELETED}, {_FREE},
        t.position IS DISTINCT FROM coalesce({POSITION}, ''),
        c.checkpoint_id, {_TAG.format("graph_id")}, {_TAG.format("requested_by")},
        EXISTS (
            SELECT FROM checkpoint_writes w
            WHERE (w.thread_id, w.checkpoint_ns, w.checkpoint_id)
                = (c.thread_id, '', c.checkpoint_id)
            GROUP BY task_id
            HAVING bool_or(channel = '__interrupt__')
               AND NOT bool_or({IS_OUTPUT})),
        coalesce(c.checkpoint ->> 'updated_channels' ~ '"(branch:to:|join:|__pregel_tasks)', true)
    FROM unnest(%s::text[]) AS wanted(id)
    LEFT JOIN approvals_thread t ON t.id = wanted.id
    LEFT JOIN LATERAL (
        SELECT * FROM checkpoints WHERE thread_id = wanted.id AND checkpoint_ns = ''
        ORDER BY checkpoint_id DESC LIMIT 1) c ON true"""


class Survey(NamedTuple):
    """What the tables alone can tell of a thread. Only its graph can tell more."""

    thread_id: str
    graph: str | None
    status: str | None
    deleted: bool | None
    free: bool
    moved: bool
    checkpoint_id: str | None
    graph_id: str | None
    requested_by: str | None
    asks: bool
    has_next: bool

    @property
    def requester(self) -> str:
        return (self.requested_by or "").strip()

    @property
    def claimant(self) -> str:
        claim = config.current().claim(self.thread_id, self.graph_id) if self.free else ""
        return claim or self.graph or ""


def pages() -> Iterator[list[str]]:
    """All thread ids, a few at a time."""
    for sql in (NEXT_IDS, NEXT_OPEN_IDS):
        last = ""
        while ids := [row[0] for row in rows.query(sql, last, PAGE)]:
            yield ids
            last = ids[-1]


def sift(
    thread_ids: Collection[str], runtimes: Mapping[str, Runtime], *, touched: bool = False
) -> int:
    """Take in those that newly wait, and return their number. Have known ones looked at again."""
    local = {name for name, graph in config.current().graphs.items() if graph.path}
    again, forgotten = [], []
    new: dict[str, list[Survey]] = defaultdict(list)
    for found in _survey(thread_ids):
        graph = found.claimant
        waits = found.asks or (found.has_next and _has_breakpoints(runtimes.get(graph)))
        if found.graph and waits and graph in local and (found.deleted or graph != found.graph):
            sightings.begin_anew(found.thread_id, graph, found.requester, was=str(found.status))
        elif found.graph:
            if graph in local and (found.moved or touched) and (waits or found.status in OPEN):
                again.append(found.thread_id)
        elif found.status and (graph or not waits):
            forgotten.append(found.thread_id)
        if waits and found.checkpoint_id and not found.graph and (graph or not found.status):
            new[graph].append(found)
    if again:
        sightings.look_again(again)
    if forgotten:
        sightings.forget_unclaimed(forgotten)
    for graph, group in new.items():
        _adopt(graph, group, runtimes.get(graph))
    return sum(map(len, new.values()))


def _survey(thread_ids: Collection[str]) -> list[Survey]:
    """A closed thread stays closed, but the id of a deleted one is free again."""
    surveyed = map(Survey._make, rows.query(SURVEY, list(thread_ids)))
    return [found for found in surveyed if found.status != ThreadStatus.CLOSED or found.deleted]


def _adopt(graph: str, group: list[Survey], runtime: Runtime | None) -> None:
    try:
        sightings.adopt(_read(graph, group, runtime))
    except OperationalError:
        raise
    except Exception:
        # One odd thread must hold up no other. Taken in unread, each gets a look of its own.
        logger.exception("Some threads of %s could not be read together.", graph)
        sightings.adopt(_read(graph, group, None))


def _has_breakpoints(runtime: Runtime | None) -> bool:
    return isinstance(runtime, LocalRuntime) and runtime.has_breakpoints


def _read(graph: str, group: list[Survey], runtime: Runtime | None) -> list[Sighting]:
    latest = [(found.thread_id, str(found.checkpoint_id)) for found in group]
    seen = (
        runtime.look_at_many(latest) if isinstance(runtime, LocalRuntime) else [None] * len(group)
    )
    return [
        Sighting(found.thread_id, graph, found.requester, snapshot)
        for found, snapshot in zip(group, seen, strict=True)
    ]
