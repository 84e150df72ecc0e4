"""Works off the outbox. Each lane has a thread to itself, so a slow one holds up no other."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from django.conf import settings
from django.utils import timezone

from approvals import rows
from approvals.channels import checks, senders
from approvals.channels.base import Sender
from approvals.channels.slack import socket_mode
from approvals.models import Lane
from approvals.runtime.local import stopping
from approvals.services import outbox
from approvals.worker import locks
from approvals.worker.outages import guarded

logger = logging.getLogger(__name__)

ROUND = 1.0  # Seconds after which retries, and whatever went unheard, are looked for.
GATHERING = 0.03  # Seconds before a new message is sent, in which the run behind it may end.
BREATHER = 0.25  # The least time between two wakings of a lane, so that a flood goes in batches.
HEARTBEAT = 30.0
TIDYING = 3600.0
# The lock must outlast the slowest exchange, or a second worker would send the same message.
ALLOW_SILENCE = "SELECT set_config('idle_session_timeout', '5min', false)"

_bells: dict[str, threading.Event] = {}


def rounds() -> dict[str, Callable[[], object]]:
    found: dict[str, Callable[[], object]] = {"tidy outbox": _tidy}
    found |= {sender.lane: partial(_serve, sender) for sender in senders.available()}
    if settings.SLACK_BOT_TOKEN and settings.SLACK_APP_TOKEN:
        found["socket mode"] = partial(socket_mode.listen, stopping)
    return found


def begin() -> None:
    """Say which lanes are served here, before any event of this worker's or another's needs it."""
    for problem in checks.problems():
        logger.warning("Some messages wait for another worker. %s", problem)
    for sender in senders.available():
        outbox.note_served(sender.lane)


def wake(lane: str) -> None:
    if bell := _bells.get(lane):
        bell.set()


def wake_all() -> None:
    for lane in list(_bells):
        wake(lane)


def drain(sender: Sender) -> None:
    """Send what is due. The lock keeps a second worker out, and is freed if this one dies."""
    if not outbox.due(sender.lane).exists():
        return
    with locks.try_lock(f"\t{sender.lane}") as ours:  # No thread id begins like that.
        if ours:
            rows.query(ALLOW_SILENCE)
            while _rest(sender.lane) and sender.step():
                pass


def _rest(lane: str) -> bool:
    """Wait out a short rest. False where it is long, or the worker is stopping."""
    until = Lane.objects.filter(name=lane).values_list("resting_until", flat=True).first()
    left = (until - timezone.now()).total_seconds() if until else 0
    return left <= 2 * ROUND and not stopping.wait(max(left, 0))


def _serve(sender: Sender) -> None:
    bell = _bells.setdefault(sender.lane, threading.Event())
    next_heartbeat = 0.0
    while not stopping.is_set():
        bell.clear()
        if time.monotonic() > next_heartbeat:
            guarded(outbox.note_served, sender.lane)
            next_heartbeat = time.monotonic() + HEARTBEAT
        guarded(drain, sender)
        rested_at = time.monotonic() + BREATHER
        if bell.wait(ROUND):
            stopping.wait(max(GATHERING, rested_at - time.monotonic()))


def _tidy() -> None:
    guarded(outbox.tidy)
    stopping.wait(TIDYING)
