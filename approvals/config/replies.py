"""What a graph, or one of its nodes, expects back from `interrupt()`."""

import re
from typing import Any, Self

from pydantic import field_validator, model_validator

from approvals import values
from approvals.config.section import Section

FIELD_PREFIX = "$payload."
PLACEHOLDER = re.compile(r"\$note|\$reviewer|\$payload\..+")


class Replies(Section):
    approve: Any = None
    reject: Any = None
    editable: list[str] = []
    title: str = ""

    @field_validator("approve", "reject")
    @classmethod
    def _refuse_misspelled_placeholders(cls, reply: Any) -> Any:
        for leaf in values.leaves(reply):
            if re.match(r"\$[A-Za-z]", str(leaf)) and not PLACEHOLDER.fullmatch(leaf):
                raise ValueError(f"{leaf!r} is none of $note, $reviewer and $payload.FIELD")
        return reply

    @model_validator(mode="after")
    def _refuse_equal_replies(self) -> Self:
        if self.approve is not None and values.dumps(self.approve) == values.dumps(self.reject):
            raise ValueError("approve and reject are the same reply")
        return self

    def carries(self, field: str) -> bool:
        """Whether an edit of this field would reach the graph."""
        return FIELD_PREFIX + field in values.leaves(self.approve)

    def overridden_by(self, node: "Replies") -> "Replies":
        merged = {
            name: getattr(node if name in node.model_fields_set else self, name)
            for name in Replies.model_fields
        }
        return Replies(**merged)
