"""Queues a job for each thread that is due and has neither a job nor a live worker."""

from collections.abc import Collection

from approvals import jobs, rows
from approvals.services.change import THREAD
from approvals.worker import locks

# Looks come newest first and a few at a time, so that those after a deploy delay no others.
UNATTENDED = f"""
    SELECT {THREAD} FROM (
        (SELECT * FROM approvals_thread
         WHERE due_at <= now() AND status = 'running' AND graph = ANY(%s))
        UNION ALL
        (SELECT * FROM approvals_thread
         WHERE due_at <= now() AND status <> 'running' AND graph = ANY(%s)
         ORDER BY due_at DESC LIMIT 300)
    ) t
    WHERE {locks.KEY.format("t.id")} NOT IN ({locks.HELD})
      AND NOT EXISTS (
        SELECT FROM procrastinate_jobs j
        WHERE j.status = 'todo' AND j.args ->> 'thread_id' = t.id AND j.task_name = '{jobs.TEND}'
          AND j.queue_name = ANY(%s) AND (j.priority > 0 OR t.attempts = 0))
    ORDER BY t.attempts DESC, t.due_at LIMIT 1000"""


def sweep(graphs: Collection[str]) -> None:
    """Among them are the threads of a worker that died, which go to the front."""
    names = list(graphs)
    queues = [jobs.LOOKS, *map(jobs.run_queue, names)]
    if found := rows.fetch(UNATTENDED, [names, names, queues], THREAD):
        batch = rows.Batch()
        jobs.defer(batch, *(jobs.tend(one, priority=min(one.attempts, 1)) for (one,) in found))
        batch.flush()
