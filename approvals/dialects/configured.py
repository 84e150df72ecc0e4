"""Any other payload. The replies come from the config or from a person, and are never guessed."""

from collections.abc import Sequence
from typing import Any

from approvals import edits, values
from approvals.config import Replies
from approvals.config.replies import FIELD_PREFIX
from approvals.dialects import schemas
from approvals.dialects.base import APPROVE, REJECT, RESPOND, Answer, Pause, Question
from approvals.errors import Invalid

NAME = "configured"


def recognises(pause: Pause) -> bool:
    return True


def questions(pause: Pause, replies: Replies) -> list[Question]:
    actions, flaws = [], []
    for action in (APPROVE, REJECT):
        if getattr(replies, action) is not None:
            try:
                schemas.enforce(pause.schema, reply(pause, replies, [Answer(action, "-", "-")]))
                actions.append(action)
            except Invalid as flaw:
                flaws.append(f"The {action} reply in the config cannot be used here. {flaw}")
    if not actions or (pause.schema is not None and APPROVE not in actions):
        actions.append(RESPOND)
    members = values.members_of(pause.payload) or {}
    editable = [
        name
        for name in replies.editable
        if APPROVE in actions
        and replies.carries(name)
        and name in members
        and edits.can_edit(members[name])
    ]
    schema = pause.schema if RESPOND in actions else None
    return [Question(pause.payload, actions, editable, description=" ".join(flaws), schema=schema)]


def reply(pause: Pause, replies: Replies, answers: Sequence[Answer]) -> Any:
    (answer,) = answers
    if answer.action == RESPOND:
        return answer.value
    template = getattr(replies, answer.action)
    if template is None:
        raise Invalid(f"The config has no {answer.action} reply for this step.")
    return _fill(template, pause.payload, answer)


def _fill(template: Any, payload: Any, answer: Answer) -> Any:
    match template:
        case dict():
            return {key: _fill(item, payload, answer) for key, item in template.items()}
        case list():
            return [_fill(item, payload, answer) for item in template]
        case "$note":
            return answer.note
        case "$reviewer":
            return answer.reviewer
        case str() if template.startswith(FIELD_PREFIX):
            edited = {**(values.members_of(payload) or {}), **answer.edits}
            return _field(edited, template.removeprefix(FIELD_PREFIX))
    return template


def _field(payload: Any, name: str) -> Any:
    for part in [name] if name in payload else name.split("."):
        members = values.members_of(payload) or {}
        if part not in members:
            raise Invalid(f"The payload has no field {name!r}.")
        payload = members[part]
    return payload
