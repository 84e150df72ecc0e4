"""Does what is due on one thread, under its lock."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from django.db import connection

from approvals import rows
from approvals.errors import NotFound
from approvals.runtime import Runtime, Unavailable
from approvals.runtime.local import stopping
from approvals.services import changes, postponing, progress
from approvals.services.change import Change
from approvals.snapshots import Snapshot, Standing
from approvals.worker import locks, outages

logger = logging.getLogger(__name__)

IS_DUE = "SELECT FROM approvals_thread WHERE id = %s AND due_at <= now()"


def tend(thread_id: str, runtimes: Mapping[str, Runtime], *, may_run: bool = True) -> None:
    """A job that finds the lock taken leaves, so the holder checks once more after unlocking."""
    while not stopping.is_set():
        with locks.try_lock(thread_id) as locked:
            if not locked or not _work(thread_id, runtimes, may_run=may_run):
                return
        if not may_run or not rows.query(IS_DUE, thread_id):
            return


def _work(thread_id: str, runtimes: Mapping[str, Runtime], *, may_run: bool) -> bool:
    """False where the work is left to a worker that has the graph."""
    session = connection.connection
    try:
        change = changes.read(thread_id)
    except NotFound:
        return True
    if not change.thread.due_at:
        return True
    if change.thread.graph not in runtimes:
        return False
    try:
        _drive(change, runtimes[change.thread.graph], may_run=may_run)
    except Exception as error:
        if outages.explain(error, session):
            raise
        _give_up(changes.read(thread_id), error)
    return True


def _drive(change: Change, runtime: Runtime, *, may_run: bool) -> None:
    step = None
    try:
        seen = runtime.look(change.thread)
        while True:
            change, step = progress.advance(change, seen, may_run=may_run and not stopping.is_set())
            if step is None:
                return
            before = [seen.state, *(pause.payload for pause in seen.pauses)]
            seen = replace(runtime.perform(change.thread, step, seen), before=before)
    except Unavailable as problem:
        postponing.postpone(
            change.thread, step, str(problem), unread=problem.unread, wait=problem.wait
        )


def _give_up(change: Change, error: Exception) -> None:
    """Left due, the thread would fail like this every second, and look as if it were running."""
    thread, masked = change.thread, change.graph.mask  # The error could quote a masked value.
    logger.error("The thread %r cannot be tended.", thread.id, exc_info=None if masked else error)
    cause = f"reviewdash met a {type(error).__name__} on this thread. See the worker's log."
    seen = Snapshot(Standing.UNREADABLE, error=cause, position=thread.position)
    progress.advance(change, seen, may_run=False)
