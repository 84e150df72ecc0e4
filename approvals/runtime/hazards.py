"""Where LangGraph could not bring an answer to its question, or might bring it to another."""

from collections.abc import Sequence

from langgraph.checkpoint.serde.types import RESUME
from langgraph.prebuilt import ToolNode
from langgraph.types import PregelTask

from approvals.runtime.levels import BY_EDGE, NO_TASK, Level

BARE_ANSWER = (
    "Another program resumed this thread without an interrupt id. LangGraph keeps that answer, "
    "and could give it to this question in place of yours."
)
UNROUTABLE = (
    "The question comes from a subgraph without checkpoints (checkpointer=False). It gets a new "
    "id on every run, so no answer can reach it."
)
SHARED_TOOL_NODE = (
    "A plain ToolNode is running several calls, and would give the answer to whichever asks "
    "first. Use create_agent with its middleware, or one Send for each call."
)
BEHIND_BREAKPOINT = "Any answer would also continue the breakpoint beside it. Decide that first."


def of_answering(task_id: str | None, levels: Sequence[Level]) -> str:
    """Given the task that asks, where one is known, and the levels with the root first."""
    if any(write[:2] == (NO_TASK, RESUME) for write in levels[0].writes):
        return BARE_ANSWER
    if task_id is None:
        return UNROUTABLE
    for level in levels:
        for task in level.state.tasks:
            if task.id == task_id and _runs_several_tools(level, task):
                return SHARED_TOOL_NODE
    return ""


def _runs_several_tools(level: Level, task: PregelTask) -> bool:
    if task.path[0] != BY_EDGE or not isinstance(level.graph.nodes[task.name].bound, ToolNode):
        return False
    calls = (getattr(message, "tool_calls", None) for message in reversed(level.messages))
    return len(next(filter(None, calls), [])) != 1
