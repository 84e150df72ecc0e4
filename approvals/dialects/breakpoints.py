"""A static breakpoint: `interrupt_before` or `interrupt_after`. Its payload is the state."""

from collections.abc import Sequence

from approvals.config import Replies
from approvals.dialects.base import APPROVE, REJECT, Answer, Pause, Question

NAME = "breakpoint"


def recognises(pause: Pause) -> bool:
    return pause.breakpoint


def questions(pause: Pause, replies: Replies) -> list[Question]:
    description = "Approving lets the graph go on. Rejecting closes the thread and runs nothing."
    return [Question(pause.payload, [APPROVE, REJECT], description=description)]


def reply(pause: Pause, replies: Replies, answers: Sequence[Answer]) -> None:
    """A breakpoint reads no reply: any resume continues it, so a rejection is never sent."""
