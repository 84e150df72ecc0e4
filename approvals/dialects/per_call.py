"""HumanInTheLoopMiddleware with one interrupt for each call."""

from collections.abc import Sequence
from typing import Any

from approvals.config import Replies
from approvals.dialects import middleware
from approvals.dialects.base import Answer, Pause, Question, is_tool_call, tool_question

NAME = "per_call"


def _allowed(pause: Pause) -> list[str]:
    """The schema is the only place that lists the decisions."""
    match pause.schema:
        case {"discriminator": {"mapping": dict(decisions)}}:
            return list(decisions)
        case {"properties": {"type": {"const": str(only)}}}:
            return [only]
    return []


def recognises(pause: Pause) -> bool:
    match pause.payload:
        case {"type": "tool_approval", "name": name, "args": args}:
            return is_tool_call(name, args) and bool(_allowed(pause))
    return False


def questions(pause: Pause, replies: Replies) -> list[Question]:
    call = pause.payload
    return [tool_question(call["name"], call["args"], call.get("description"), _allowed(pause))]


def reply(pause: Pause, replies: Replies, answers: Sequence[Answer]) -> dict[str, Any]:
    (answer,) = answers
    return middleware.decision(pause.payload, _allowed(pause), answer)
