"""One decision as LangChain's HumanInTheLoopMiddleware takes it, batched or per call."""

from collections.abc import Mapping, Sequence
from typing import Any

from approvals.dialects.base import APPROVE, REJECT, Answer


def decision(
    call: Mapping[str, Any], allowed: Sequence[str], answer: Answer, edit_key: str = "edited_action"
) -> dict[str, Any]:
    if answer.action == APPROVE:
        if not answer.edits and APPROVE in allowed:
            return {"type": "approve"}
        # The name comes from the payload: a switched tool would skip its own review.
        edited = {"name": call["name"], "args": {**call["args"], **answer.edits}}
        return {"type": "edit", edit_key: edited}
    if answer.action == REJECT:
        return {"type": "reject", "message": answer.note} if answer.note else {"type": "reject"}
    return {"type": "respond", "message": answer.value}
