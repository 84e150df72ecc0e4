"""Queues a look at each thread that is due and has neither a job nor a live worker.

Looks have slots of their own, so a thread is settled even while slow nodes fill all the others.
A look that finds a step to take queues the run.
"""

from collections.abc import Collection

from approvals import jobs, rows
from approvals.worker import locks

# Resting threads come newest first and a few at a time, so that those after a deploy delay no
# others. One whose worker died counts as attended only by a job that stands at the front.
UNATTENDED = f"""
    SELECT id, attempts > 0 AS died FROM (
        (SELECT id, attempts FROM approvals_thread
         WHERE due_at <= now() AND status = 'running' AND graph = ANY(%s))
        UNION ALL
        (SELECT id, attempts FROM approvals_thread
         WHERE due_at <= now() AND status <> 'running' AND graph = ANY(%s)
         ORDER BY due_at DESC LIMIT 300)
    ) due
    WHERE {locks.KEY.format("id")} NOT IN (SELECT key FROM ({locks.HELD}) held)
    EXCEPT
    SELECT args ->> 'thread_id', unnest(ARRAY[false, priority > 0]) FROM procrastinate_jobs
    WHERE status = 'todo' AND task_name = '{jobs.TEND}' AND queue_name = ANY(%s)
    ORDER BY died DESC LIMIT 1000"""
WITH_GRAPH = f"SELECT id, graph, died FROM ({UNATTENDED}) found JOIN approvals_thread USING (id)"


def sweep(graphs: Collection[str]) -> None:
    locks.evict_the_frozen()
    names = list(graphs)
    queues = [jobs.LOOKS, *map(jobs.run_queue, names)]
    looks = [
        jobs.look(thread_id, graph, priority=int(died))
        for thread_id, graph, died in rows.query(WITH_GRAPH, names, names, queues)
    ]
    if looks:
        batch = rows.Batch()
        jobs.defer(batch, *looks)
        batch.flush()
