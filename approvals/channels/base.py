"""What every sender shares. A worker calls one only while it holds the lock on its lane."""

import logging
from collections.abc import Callable, Mapping
from functools import partial

from django.conf import settings
from django.db import InterfaceError, OperationalError

from approvals.models import Message
from approvals.services import outbox

logger = logging.getLogger(__name__)

TEST_TEXT = "This is a test message from reviewdash. The channel works."


class Undelivered(Exception):
    """The text is for an admin. `final` means that trying again would not help."""

    def __init__(self, reason: str, *, final: bool = False) -> None:
        super().__init__(reason)
        self.final = final


class SlowDown(Exception):
    """A rate limit, which is no fault of the message."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"Its rate limit asks for a pause of {seconds:g} seconds.")
        self.seconds = seconds


class Sender:
    def __init__(self, lane: str) -> None:
        self.lane = lane

    def step(self) -> bool:
        """Do the next thing that is due in the lane. False where there is nothing to do yet."""
        return self.send_one(outbox.due(self.lane).first())

    def send(self, message: Message) -> None:
        """Return once it is sent, or no longer worth sending."""
        raise NotImplementedError

    def send_one(self, message: Message | None) -> bool:
        if message:
            attempt(message, partial(self.send, message))
        return message is not None


def attempt(message: Message, send: Callable[[], object]) -> None:
    """A message that fails steps back, so that it holds up none behind it."""
    try:
        send()
    except SlowDown as limit:
        outbox.rest(message.lane, limit.seconds)
    except Undelivered as failure:
        if not message.attempts:
            logger.warning("A message for %s failed. %s", message.lane, failure)
        outbox.note_failure(message, str(failure), final=failure.final)
    except (OperationalError, InterfaceError):
        raise
    except Exception as error:
        logger.exception("A message for %s failed.", message.lane)
        outbox.note_failure(message, f"{type(error).__name__}. The worker's log has the cause.")
    else:
        outbox.note_sent(message)


def link(path: str) -> str:
    return f"{settings.REVIEWDASH_URL}{path}"


def count_in_words(graphs: Mapping[str, int]) -> str:
    """For a summary: "1,204 approvals are waiting in refunds"."""
    total = sum(graphs.values())
    names = ", ".join(sorted(graphs))
    return f"{total:,} {'approval is' if total == 1 else 'approvals are'} waiting in {names}"
