"""HumanInTheLoopMiddleware with all calls in one interrupt, from Python or from JavaScript."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from approvals.config import Replies
from approvals.dialects import middleware, schemas
from approvals.dialects.base import Answer, Pause, Question, is_tool_call, tool_question

NAME = "batched"


class Spelling(NamedTuple):
    requests: str
    configs: str
    name: str
    allowed: str
    schema: str
    edited: str


SPELLINGS = [
    Spelling("action_requests", "review_configs", "action_name", "allowed_decisions", "args_schema", "edited_action"),
    Spelling("actionRequests", "reviewConfigs", "actionName", "allowedDecisions", "argsSchema", "editedAction"),
]  # fmt: skip


class Call(NamedTuple):
    request: dict[str, Any]
    allowed: list[str]
    schema: dict[str, Any] | None
    edit_key: str


def _calls(payload: Any) -> list[Call]:
    for keys in SPELLINGS:
        try:
            configs = {config[keys.name]: config for config in payload[keys.configs]}
            pairs = [(request, configs[request["name"]]) for request in payload[keys.requests]]
            if all(is_tool_call(request["name"], request["args"]) for request, _ in pairs):
                return [
                    Call(request, list(config[keys.allowed]), config.get(keys.schema), keys.edited)
                    for request, config in pairs
                ]
        except (LookupError, TypeError):
            continue
    return []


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
