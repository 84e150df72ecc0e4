"""What asking again would run a second time. LangGraph forgets the whole step, not one answer."""

from approvals import rows
from approvals.models import Thread

# Ids grow with time, so later checkpoints are those of the subgraphs within the step.
FINISHED_TASKS = """
    SELECT DISTINCT task_path FROM checkpoint_writes
    WHERE thread_id = %s AND checkpoint_id >= %s AND task_id <> '00000000-0000-0000-0000-000000000000'
      AND idx >= 0 AND channel <> '__error_source_node__'"""
SUBGRAPHS = """
    SELECT DISTINCT split_part(checkpoint_ns, ':', 1) FROM checkpoints
    WHERE thread_id = %s AND checkpoint_id > %s AND checkpoint_ns <> ''"""
UNNAMED = "tasks whose names were not saved"
SHOWN = 10


def warning(thread: Thread) -> str:
    step = (thread.id, thread.position.partition(":")[0])
    subgraphs = {name for (name,) in rows.query(SUBGRAPHS, *step)}
    finished = {_node(path) for (path,) in rows.query(FINISHED_TASKS, *step)} - {"__start__"}
    restarts = f" Starts the subgraph {_listed(subgraphs)} afresh." if subgraphs else ""
    again = f" What has finished runs again, side effects included: {_listed(finished)}."
    return restarts + again * bool(finished)


def _node(task_path: str) -> str:
    kind, _, node = task_path.partition(", ")
    return node if kind.endswith("__pregel_pull") else UNNAMED


def _listed(names: set[str]) -> str:
    more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
    return ", ".join(sorted(names)[:SHOWN]) + more
