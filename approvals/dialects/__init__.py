"""Payload to questions, and answers to reply. One module a dialect."""

from approvals.dialects import agent_inbox, batched, breakpoints, configured, per_call
from approvals.dialects.base import Answer, Dialect, Pause, Question

__all__ = ["BY_NAME", "Answer", "Dialect", "Pause", "Question", "recognise"]

# In the order in which they are tried. The last recognises anything.
DIALECTS: list[Dialect] = [breakpoints, batched, per_call, agent_inbox, configured]
BY_NAME = {dialect.NAME: dialect for dialect in DIALECTS}


def recognise(pause: Pause) -> Dialect:
    return next(dialect for dialect in DIALECTS if dialect.recognises(pause))
