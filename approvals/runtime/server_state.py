"""Reads from the state that an Agent Server gives what its thread waits for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from approvals import values
from approvals.dialects import Pause
from approvals.runtime.hazards import BEHIND_BREAKPOINT
from approvals.runtime.server_api import Run, ServerThread, State, Task
from approvals.snapshots import Cause, Snapshot, Standing

NO_ID = "The server gives this question no id, so no answer can be addressed to it."


class Unfinished(NamedTuple):
    task: Task
    path: tuple[str, ...]
    around: tuple[State, ...]  # Innermost first.


def snapshot(thread: ServerThread, state: State, run: Run | None) -> Snapshot:
    """`run` is the latest, and has ended."""
    tasks = list(_unfinished(state))
    failure = _failure(tasks, run)
    if not state.checkpoint_id:
        if run is None:
            return Snapshot(Standing.GONE)
        return Snapshot(Standing.UNREADABLE, error=failure or "The run ended before it began.")
    pauses = list({pause.id: pause for one in tasks for pause in _questions(one)}.values())
    # A cancelled or failed run leaves tasks behind too, and those are no breakpoint.
    at_rest = thread.status == "interrupted" or (run is not None and run.status == "success")
    held = [one for one in tasks if not one.task.interrupts and not one.task.error]
    if held and at_rest:
        blocked = (replace(pause, hazard=BEHIND_BREAKPOINT) for pause in pauses)
        pauses = [_breakpoint(held), *blocked]
    standing = Standing.PAUSED if pauses else Standing.MIDWAY if tasks else Standing.FINISHED
    tags = [state.metadata or {}, run.tags if run else {}, thread.metadata or {}]
    requested_by = next(filter(None, (one.get("requested_by") for one in tags)), "")
    return Snapshot(
        standing,
        position=f"{thread.stamp} {state.checkpoint_id}",
        pauses=pauses,
        next=list(dict.fromkeys(one.task.name for one in tasks)),
        state=state.values,
        saved_at=state.created_at,
        requested_by=values.printable(str(requested_by).strip()),
        cause=Cause.UPDATED if tags[0].get("source") == "update" else Cause.ANSWERED,
        past_error=failure,
    )


def _unfinished(
    state: State, path: tuple[str, ...] = (), outer: tuple[State, ...] = ()
) -> Iterator[Unfinished]:
    """The innermost tasks, since a parent goes on listing what its subgraph has had answered."""
    around = (state, *outer)
    for task in state.tasks:
        if task.result or not (task.interrupts or task.error or task.name in state.next):
            continue
        here = (*path, task.name)
        if isinstance(task.state, State) and task.state.tasks:
            yield from _unfinished(task.state, here, around)
        elif task.result is None or task.interrupts or task.error:
            yield Unfinished(task, here, around)


def _questions(one: Unfinished) -> Iterator[Pause]:
    messages = next(filter(None, map(_messages, one.around)), [])
    for asked in one.task.interrupts:
        yield Pause(
            id=asked.id or values.fingerprint(asked.value),
            payload=asked.value,
            path=one.path,
            schema=asked.response_schema,
            messages=messages,
            hazard="" if asked.id else NO_ID,
        )


def _messages(state: State) -> list[dict[str, Any]]:
    messages = state.values.get("messages") if isinstance(state.values, dict) else None
    listed = messages if isinstance(messages, list) else []
    return [values.message(one) for one in listed if isinstance(one, dict)]


def _breakpoint(held: list[Unfinished]) -> Pause:
    """One pause for all of them, since any resume continues them all."""
    key = "+".join(dict.fromkeys(one.around[0].checkpoint_id for one in held))
    return Pause(f"breakpoint:{key}", held[0].around[0].values, held[0].path, breakpoint=True)


def _failure(tasks: list[Unfinished], run: Run | None) -> str:
    if run is None or run.status not in ("error", "timeout"):
        return ""
    for task, *_ in tasks:
        if task.error:
            return f"{task.name} raised {values.to_text(task.error)}"
    nodes = " and ".join(dict.fromkeys(one.task.name for one in tasks)) or "The run"
    return f"{nodes} failed on the server: {run.error_message or run.status}"
