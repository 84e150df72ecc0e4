"""The names by which services, and the workers that they wake, know jobs and notifications."""

import json
from typing import Any

from approvals import config
from approvals.models import Thread, ThreadStatus
from approvals.rows import Batch

TEND = "tend"  # Does what is due on one thread.

# Each queue has its own slots in a worker, so that slow nodes hold up nothing else.
RUNS, LOOKS, CHORES = "runs", "looks", "chores"

TO_SEND = "reviewdash_to_send"  # NOTIFY, with a lane of the outbox that has a new message.

# Procrastinate's own function, called in the statement that writes the reason for the job.
DEFER = """procrastinate_defer_jobs_v1(ARRAY(
    SELECT job FROM json_populate_recordset(NULL::procrastinate_job_to_defer_v1, %s) AS job))"""


def _job(queue: str, thread_id: str, priority: int) -> dict[str, Any]:
    args = {"thread_id": thread_id}
    return {"task_name": TEND, "queue_name": queue, "priority": priority, "args": args}


def notify(batch: Batch, channel: str, payload: str) -> None:
    batch.call(f"pg_notify('{channel}', %s)", payload)


def defer(batch: Batch, *jobs: dict[str, Any]) -> None:
    batch.call(DEFER, json.dumps(jobs))


def tend(thread: Thread) -> dict[str, Any]:
    """A run that a dead worker left goes to the front."""
    if thread.status != ThreadStatus.RUNNING:
        return look(thread.id, thread.graph)
    return _job(run_queue(thread.graph), thread.id, priority=min(thread.attempts, 1))


def look(thread_id: str, graph: str, *, priority: int = 0) -> dict[str, Any]:
    """Even a look may take long where it has to ask a server."""
    settings = config.current().graphs.get(graph)
    queue = run_queue(graph) if settings and settings.url else LOOKS
    return _job(queue, thread_id, priority)


def run_queue(graph: str) -> str:
    """A graph with a cap, or one that runs elsewhere, has a queue to itself."""
    settings = config.current().graphs.get(graph)
    return f"{RUNS}:{graph}"[:36] if settings and settings.slots else RUNS
