"""What a runtime tells the services about a thread, and what they ask it to do next."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any
from uuid import UUID

from approvals.dialects import Pause


class Standing(Enum):
    GONE = auto()  # It has no checkpoint.
    FINISHED = auto()
    PAUSED = auto()
    MIDWAY = auto()  # Some node is running, or was when its program stopped.
    UNREADABLE = auto()  # Nothing is known of its pauses. `error` says why.
    BUSY = auto()  # A server is running it. Nothing more is known until that run ends.
    AS_REPORTED = auto()  # Its program reports to us, so our own rows tell.


class Cause(Enum):
    """Why a question that we did not answer is no longer asked."""

    ANSWERED = "Another program answered it."
    RESTARTED = "Another program gave the thread new input."
    UPDATED = "Another program changed the thread's state."
    DELETED = "Another program deleted the thread."
    WITHDRAWN = "The program that asked has withdrawn the question."
    REFUSED = "The program that asked says that it no longer waits for this."
    OUR_RUN = "The graph has gone on in a run of ours, and no longer asks this."
    ASKED_AGAIN = "An admin had the step run again."


@dataclass(frozen=True)
class Receipt:
    """A callback's answer to a decision."""

    decision_id: UUID
    taken: bool


@dataclass(frozen=True)
class Snapshot:
    standing: Standing
    position: str = ""  # Differs whenever the thread has moved.
    pauses: Sequence[Pause] = ()
    next: Sequence[str] = ()  # Nodes that have yet to finish.
    state: Any = None
    saved_at: datetime | None = None
    requested_by: str = ""
    cause: Cause = Cause.ANSWERED
    past_error: str = ""  # What the checkpoint says that a node once raised.
    lost_fields: Sequence[str] = ()  # From earlier turns, and no longer in the graph's state.
    error: str = ""  # What has gone wrong just now.
    inspection: Any = None  # What its runtime will need for the step that follows.

    # Only after a step of our own.
    after_step: bool = False
    before: Any = None  # The state and the payloads that the step began with, for masks.
    stopped: bool = False  # Between two steps, since the worker is shutting down.
    unread: bool = False  # The reply was sent, and the graph surely did not read it.
    repeatable: bool = False  # The step never arrived, or its receiver ignores a repeat.
    receipt: Receipt | None = None


@dataclass(frozen=True)
class Start:
    input: Any


@dataclass(frozen=True)
class Deliver:
    pause: Pause
    reply: Any
    decision_id: UUID  # The same on every attempt, and on no other decision.
    decided_at: datetime
    again: bool  # An earlier attempt may have arrived.


@dataclass(frozen=True)
class Continue:
    """Go on from the last checkpoint, with no new answer."""

    sent: Collection[str]  # Ids of the pauses whose replies may have arrived.
    unasked: bool  # After a crash, and not on an admin's word.


@dataclass(frozen=True)
class Redo:
    """Run the current step again from its beginning, forgetting its answers."""


Step = Start | Deliver | Continue | Redo
