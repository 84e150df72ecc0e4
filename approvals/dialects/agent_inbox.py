"""Agent Inbox's `HumanInterrupt`, alone or in a list. The reply is a list either way."""

from collections.abc import Sequence
from typing import Any

from approvals.config import Replies
from approvals.dialects.base import (
    APPROVE,
    REJECT,
    RESPOND,
    Answer,
    Pause,
    Question,
    is_tool_call,
    tool_question,
)

NAME = "agent_inbox"
FLAGS = {
    "allow_accept": APPROVE,
    "allow_ignore": REJECT,
    "allow_respond": RESPOND,
    "allow_edit": "edit",
}


def _requests(pause: Pause) -> list[Any]:
    return pause.payload if isinstance(pause.payload, list) else [pause.payload]


def _is_request(request: Any) -> bool:
    match request:
        case {"action_request": {"action": name, "args": args}, "config": dict(config)}:
            return is_tool_call(name, args) and not FLAGS.keys().isdisjoint(config)
    return False


def recognises(pause: Pause) -> bool:
    requests = _requests(pause)
    return bool(requests) and all(map(_is_request, requests))


def questions(pause: Pause, replies: Replies) -> list[Question]:
    return [
        tool_question(
            request["action_request"]["action"],
            request["action_request"]["args"],
            request.get("description"),
            [action for flag, action in FLAGS.items() if request["config"].get(flag) is True],
        )
        for request in _requests(pause)
    ]


def reply(pause: Pause, replies: Replies, answers: Sequence[Answer]) -> list[dict[str, Any]]:
    return [_response(*pair) for pair in zip(_requests(pause), answers, strict=True)]


def _response(request: dict[str, Any], answer: Answer) -> dict[str, Any]:
    if answer.action == REJECT:
        return {"type": "ignore", "args": None}
    if answer.action == RESPOND:
        return {"type": "response", "args": answer.value}
    if not answer.edits and request["config"].get("allow_accept") is True:
        return {"type": "accept", "args": None}
    call = request["action_request"]
    edited = {"action": call["action"], "args": {**call["args"], **answer.edits}}
    return {"type": "edit", "args": edited}
