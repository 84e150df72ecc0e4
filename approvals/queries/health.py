"""Whether anything is there to deliver decisions."""

from datetime import timedelta
from time import monotonic

from django.db.models.functions import Now
from procrastinate.contrib.django.models import ProcrastinateWorker

LONGEST_SILENCE = timedelta(seconds=15)  # Several missed heartbeats.
STARTING_UNTIL = monotonic() + 20  # A worker that starts with this process has graphs to load.


def worker_is_alive() -> bool:
    return ProcrastinateWorker.objects.filter(last_heartbeat__gt=Now() - LONGEST_SILENCE).exists()


def worker_is_missing() -> bool:
    """Whether to warn reviewers."""
    return monotonic() > STARTING_UNTIL and not worker_is_alive()
