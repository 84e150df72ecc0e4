"""HumanInTheLoopMiddleware with all calls in one interrupt, from Python or from JavaScript."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel

from approvals.config import Replies
from approvals.dialects import middleware, schemas
from approvals.dialects.base import Answer, Pause, Question, is_tool_call, tool_question

NAME = "batched"
SPELLINGS: list[Callable[[str], str]] = [str, cache(to_camel)]


class Call(NamedTuple):
    request: dict[str, Any]
    allowed: list[str]
    schema: dict[str, Any] | None
    edit_key: str


def _calls(payload: Any) -> list[Call]:
    for spell in SPELLINGS:
        try:
            configs = {one[spell("action_name")]: one for one in payload[spell("review_configs")]}
            calls = []
            for request in payload[spell("action_requests")]:
                config = configs[request["name"]]
                allowed, schema = (
                    config[spell("allowed_decisions")],
                    config.get(spell("args_schema")),
                )
                calls.append(Call(request, list(allowed), schema, spell("edited_action")))
            if all(is_tool_call(call.request["name"], call.request["args"]) for call in calls):
                return calls
        except (LookupError, TypeError):
            continue
    return []


def args_schema(payload: Any, position: int) -> dict[str, Any] | None:
    calls = _calls(payload)
    return calls[position].schema if position < len(calls) else None


def recognises(pause: Pause) -> bool:
    return bool(_calls(pause.payload))


def questions(pause: Pause, replies: Replies) -> list[Question]:
    return [
        tool_question(request["name"], request["args"], request.get("description"), allowed)
        for request, allowed, *_ in _calls(pause.payload)
    ]


def reply(pause: Pause, replies: Replies, answers: Sequence[Answer]) -> dict[str, Any]:
    decisions = []
    for call, answer in zip(_calls(pause.payload), answers, strict=True):
        if answer.edits:
            schemas.enforce(call.schema, {**call.request["args"], **answer.edits})
        decisions.append(middleware.decision(call.request, call.allowed, answer, call.edit_key))
    return {"decisions": decisions}
