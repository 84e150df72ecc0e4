"""The threads that need an admin, and why."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import config
from approvals.models import Approval, Graph, Role, Thread, ThreadStatus, User
from approvals.models.approvals import PENDING, STALE_AFTER

SAMPLE = 500
OPEN = (ThreadStatus.PAUSED, ThreadStatus.FAILED, ThreadStatus.RUNNING)


def stale_approvals() -> QuerySet[Approval]:
    """By the clock and not by `overdue`, which stays unset while no worker is alive."""
    now = timezone.now()
    late = Q(deadline__lte=now) | Q(deadline=None, created_at__lte=now - STALE_AFTER)
    return Approval.objects.filter(PENDING, late)


def _having(approvals: QuerySet[Approval]) -> Q:
    """A failed thread is listed as failed, and one status lets the list follow an index."""
    return Q(status=ThreadStatus.PAUSED, id__in=approvals.values("thread_id"))


@dataclass(frozen=True)
class Concern:
    label: str
    meaning: str
    condition: Callable[[], Q]

    @property
    def threads(self) -> QuerySet[Thread]:
        return Thread.objects.filter(self.condition())


CONCERNS = {
    "stale": Concern(
        "Stale",
        f"Past the deadline, or waiting over {STALE_AFTER.days} days without one.",
        lambda: _having(stale_approvals()),
    ),
    "failed": Concern(
        "Failed",
        "A node raised, or a worker stopped in the middle of one.",
        lambda: Q(status=ThreadStatus.FAILED),
    ),
    "unclaimed": Concern(
        "Unclaimed",
        "Paused by another program, and no graph in the config claims them.",
        lambda: Q(graph="", status=ThreadStatus.PAUSED),
    ),
    "blocked": Concern(
        "Blocked",
        "Paused where no answer can be sent safely.",
        lambda: Q(~Q(error=""), status=ThreadStatus.PAUSED),
    ),
    "backlog": Concern(
        "Backlog",
        "Paused before their graph was configured. No deadline rejects these.",
        lambda: _having(Approval.objects.filter(PENDING, backlog=True)),
    ),
    "answered_elsewhere": Concern(
        "Answered elsewhere",
        "Another program answered, and so bypassed the rules.",
        lambda: Q(answered_elsewhere=True),
    ),
}


def broken_graphs() -> list[Graph]:
    configured = Graph.objects.filter(name__in=list(config.current().graphs))
    return list(configured.exclude(problem="").order_by("name"))


def retired_graphs() -> list[str]:
    """Those that have left the config while some of their threads are still open."""
    gone = Graph.objects.exclude(name__in=list(config.current().graphs)).order_by("name")
    open_threads = Thread.objects.filter(status__in=OPEN)
    return [graph.name for graph in gone if open_threads.filter(graph=graph.name).exists()]


def graph_names() -> list[str]:
    return sorted({*config.current().graphs, *Graph.objects.values_list("name", flat=True)})


def node_names() -> list[str]:
    """Those that the config names, and those at which the oldest and newest threads wait."""
    names = {node for graph in config.current().graphs.values() for node in graph.nodes}
    paused = Thread.objects.filter(status=ThreadStatus.PAUSED).values_list("waiting_on", flat=True)
    for order in ("changed_at", "-changed_at"):
        names.update(*paused.order_by(order)[:SAMPLE])
    return sorted(names)


def reviewer_groups() -> list[str]:
    reviewers = User.objects.filter(is_active=True, roles__contains=[Role.REVIEWER])
    return sorted(
        {name for groups in reviewers.values_list("groups", flat=True) for name in groups}
    )


def claiming_line(thread_id: str) -> str:
    """The config line for this thread and its like. An id with no prefix needs the empty one."""
    prefix = re.match(r"(?![0-9a-fA-F]{8}-)[^\W\d_]+[-_:/.]", thread_id)
    return f"thread_prefix = {json.dumps(prefix[0] if prefix else '', ensure_ascii=False)}"
