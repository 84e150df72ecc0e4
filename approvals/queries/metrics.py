"""Figures for monitoring. Each reads only what is open or recent, however long the history."""

from datetime import datetime, timedelta

from django.db.models import Count, Min
from django.utils import timezone

from approvals.models import Approval, Delivery, Thread, ThreadStatus
from approvals.models.approvals import PENDING

WINDOW = timedelta(minutes=10)
SAMPLE = 1000

Tally = dict[str, tuple[int, datetime]]  # By graph: how many, and since when the oldest.


def pending() -> Tally:
    found = Approval.objects.filter(PENDING).values_list("graph")
    return {graph: (n, at) for graph, n, at in found.annotate(n=Count("*"), at=Min("created_at"))}


def _threads(**conditions: object) -> Tally:
    found = Thread.objects.filter(**conditions).values_list("graph")
    return {graph: (n, at) for graph, n, at in found.annotate(n=Count("*"), at=Min("changed_at"))}


def queued() -> Tally:
    """Threads with a start or a decision that no worker has begun."""
    return _threads(status=ThreadStatus.RUNNING, attempts=0, due_at__lte=timezone.now())


def failed() -> Tally:
    return _threads(status=ThreadStatus.FAILED)


def resume_latencies() -> list[float]:
    """Seconds from each recent decision until the run that took it came to rest, ascending."""
    recent = Approval.objects.filter(~PENDING, decided_at__gte=timezone.now() - WINDOW)
    delivered = recent.filter(interrupt__delivery=Delivery.DELIVERED).order_by("-decided_at")
    seconds: dict[object, float] = {}
    columns = delivered.values_list("interrupt_id", "decided_at", "interrupt__ended_at")
    for interrupt, decided_at, ended_at in columns[:SAMPLE]:
        if decided_at and ended_at:  # A batch is resumed by its last decision, which comes first.
            seconds.setdefault(interrupt, max((ended_at - decided_at).total_seconds(), 0))
    return sorted(seconds.values())
