"""A thread as LangGraph keeps it: the root graph, and each subgraph that is under way in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple, PendingWrite
from langgraph.types import PregelTask, StateSnapshot

from approvals import values
from approvals.runtime.checkpointer import Saver
from approvals.runtime.loading import Graph

NO_TASK = "00000000-0000-0000-0000-000000000000"  # Writes what a `Command` brings from outside.
BY_EDGE = "__pregel_pull"  # A task that an edge started, as opposed to a Send.


@dataclass(frozen=True)
class Level:
    graph: Graph
    state: StateSnapshot
    saver: Saver
    path: tuple[str, ...] = ()

    @property
    def checkpoint_id(self) -> str:
        return str(self.state.config["configurable"]["checkpoint_id"])

    @property
    def namespace(self) -> str:
        return str(self.state.config["configurable"]["checkpoint_ns"])

    @property
    def saved(self) -> CheckpointTuple:
        return self.saver.loaded[self.checkpoint_id]

    @property
    def writes(self) -> list[PendingWrite]:
        """What has been saved of the step that is under way."""
        return self.saved.pending_writes or []

    @property
    def task_writes(self) -> list[PendingWrite]:
        return [write for write in self.writes if write[0] != NO_TASK]

    @property
    def messages(self) -> list[Any]:
        messages = (values.members_of(self.state.values) or {}).get("messages")
        return messages if isinstance(messages, list) else []

    def and_below(self) -> Iterator["Level"]:
        yield self
        for task in self.state.tasks:
            if task.result is None and (state := entered(task)):
                subgraph: Any = dict(self.graph.get_subgraphs())[task.name]
                yield from Level(subgraph, state, self.saver, (*self.path, task.name)).and_below()


def entered(task: PregelTask) -> StateSnapshot | None:
    """The state of the task's subgraph, once that has saved one."""
    return task.state if isinstance(task.state, StateSnapshot) and task.state.created_at else None
