"""Whether anything is there to deliver decisions."""

from datetime import timedelta

from django.db.models.functions import Now
from procrastinate.contrib.django.models import ProcrastinateWorker

LONGEST_SILENCE = timedelta(seconds=15)  # Several missed heartbeats.


def worker_is_alive() -> bool:
    return ProcrastinateWorker.objects.filter(last_heartbeat__gt=Now() - LONGEST_SILENCE).exists()
