"""The words that dialects share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from approvals import edits
from approvals.config import Replies

APPROVE, REJECT, RESPOND = "approve", "reject", "respond"
TEXT = {"type": "string", "minLength": 1}


@dataclass(frozen=True)
class Pause:
    """One open `interrupt()`, or a static breakpoint, as a runtime found it."""

    id: str
    payload: Any
    path: tuple[str, ...] = ()  # The node that asks, after the subgraphs around it.
    schema: dict[str, Any] | None = None
    breakpoint: bool = False
    messages: Sequence[Any] = ()
    hazard: str = ""  # Why no answer can be sent safely.
    fingerprint: str = ""  # Of the payload as asked, where `payload` is the stored, masked one.


@dataclass(frozen=True)
class Question:
    """One thing for people to decide. It becomes an approval."""

    fields: Any
    actions: Sequence[str]
    editable: Sequence[str] = ()
    tool: str = ""
    description: str = ""
    schema: dict[str, Any] | None = None  # Of the value that `respond` takes.


@dataclass(frozen=True)
class Answer:
    action: str
    note: str = ""
    reviewer: str = ""
    edits: Mapping[str, Any] = field(default_factory=dict)
    value: Any = None


class Dialect(Protocol):
    """A module that knows one convention for payloads and replies."""

    NAME: str

    def recognises(self, pause: Pause) -> bool: ...

    def questions(self, pause: Pause, replies: Replies) -> list[Question]: ...

    def reply(self, pause: Pause, replies: Replies, answers: Sequence[Answer]) -> Any:
        """What `interrupt()` is to return, given one answer for each question."""


def tool_question(name: str, args: Any, description: Any, allowed: Sequence[str]) -> Question:
    """A tool call. `allowed` holds the actions, and "edit" where arguments may be changed."""
    named = args.items() if "edit" in allowed else ()
    editable = [key for key, value in named if type(key) is str and edits.can_edit(value)]
    return Question(
        fields=args,
        actions=[
            action
            for action in (APPROVE, REJECT, RESPOND)
            if action in allowed or (action == APPROVE and editable)
        ],
        editable=editable,
        tool=name,
        description=description if isinstance(description, str) else "",
        schema=TEXT if RESPOND in allowed else None,
    )


def is_tool_call(name: Any, args: Any) -> bool:
    return isinstance(name, str) and isinstance(args, dict)
