"""The figures of the last days: in all, over time, by graph and by reviewer."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from math import ceil
from typing import Any
from urllib.parse import urlencode

from django.contrib.postgres.aggregates import ArrayAgg
from django.db import transaction
from django.db.models import Count, F, Func, IntegerField, Min, Q, Value
from django.utils import timezone

from approvals import rows
from approvals.models import Approval, ApprovalStatus
from approvals.models.approvals import PENDING
from approvals.queries import history, inbox

LONGEST_DAILY = 31  # A longer span is shown by weeks.

# The planner cannot tell how few cells there are, and would sort on disk: three times as slow.
GROUP_BY_HASHING = """
    SELECT set_config('enable_sort', 'off', true), set_config('work_mem', '64MB', true),
        set_config('jit', 'off', true)"""


@dataclass
class Figures:
    """Of the approvals that the history lists under `filters`."""

    filters: dict[str, Any]
    outcomes: Counter[str] = field(default_factory=Counter)
    late: int = 0
    waits: list[int] = field(default_factory=list)  # Seconds. A withdrawal is no decision.

    def add(self, status: str, overdue: bool, waits: list[int]) -> None:
        self.outcomes[status] += len(waits)
        self.late += len(waits) * overdue
        if status != ApprovalStatus.WITHDRAWN:
            self.waits += waits

    @property
    def url(self) -> str:
        return f"/history/?{urlencode(self.filters)}"

    @property
    def volume(self) -> int:
        return self.outcomes.total()

    @property
    def approval_rate(self) -> float | None:
        approved = self.outcomes[ApprovalStatus.APPROVED]
        judged = approved + self.outcomes[ApprovalStatus.REJECTED]
        return approved / judged if judged else None

    @cached_property
    def median(self) -> int | None:
        return self._percentile(50)

    @cached_property
    def p90(self) -> int | None:
        return self._percentile(90)

    def _percentile(self, percent: int) -> int | None:
        """The shortest wait that at least this share of the decisions did not exceed."""
        self.waits.sort()
        return self.waits[ceil(len(self.waits) * percent / 100) - 1] if self.waits else None


@dataclass(frozen=True)
class Overview:
    total: Figures
    periods: list[Figures]
    graphs: list[tuple[str, Figures]]
    reviewers: list[tuple[str, Figures]]
    backlog: list[dict[str, Any]]

    @property
    def waiting(self) -> int:
        return sum(graph["waiting"] for graph in self.backlog)

    @property
    def oldest(self) -> datetime | None:
        return min((graph["oldest"] for graph in self.backlog), default=None)


def of(days: int, graph: str = "") -> Overview:
    """Today counts as one of the days."""
    scope = {"graph": graph} if graph else {}
    today, step = timezone.localdate(), 1 if days <= LONGEST_DAILY else 7
    starts = [today - timedelta(days=ago) for ago in range(days - 1, -1, -step)]
    span = {**scope, "since": starts[0], "until": today}
    total = Figures(span)
    periods = [
        Figures({**scope, "since": day, "until": day + timedelta(days=step - 1)}) for day in starts
    ]
    graphs: dict[str, Figures] = defaultdict(lambda: Figures({}))
    reviewers: dict[str, Figures] = defaultdict(lambda: Figures({}))
    for period, name, voters, *cell in _cells(scope, starts, today):
        for figures in (total, periods[period - 1], graphs[name], *(reviewers[v] for v in voters)):
            figures.add(*cell)
    return Overview(
        total,
        periods,
        _ranked(graphs, span, "graph"),
        _ranked(reviewers, span, "person"),
        _backlog(scope),
    )


def _cells(scope: dict[str, str], starts: list[date], today: date) -> list[tuple[Any, ...]]:
    """One pass over the span. Percentiles in SQL would sort it once for each breakdown."""
    bounds = [history.start_of(day) for day in starts]
    period = Func("decided_at", Value(bounds), function="width_bucket", output_field=IntegerField())
    wait = Func(
        F("decided_at") - F("created_at"),
        template="greatest(date_part('epoch', %(expressions)s), 0)::bigint",
        output_field=IntegerField(),
    )
    ended = history.ended().filter(
        decided_at__gte=bounds[0], decided_at__lt=history.end_of(today), **scope
    )
    cells = ended.values_list(period, "graph", "voters", "status", "overdue")
    with transaction.atomic():
        rows.query(GROUP_BY_HASHING)
        return list(cells.annotate(waits=ArrayAgg(wait)))


def _ranked(named: dict[str, Figures], span: dict[str, Any], key: str) -> list[tuple[str, Figures]]:
    for name, figures in named.items():
        figures.filters = {**span, key: name}
    return sorted(named.items(), key=lambda item: (-item[1].volume, item[0]))


def _backlog(scope: dict[str, str]) -> list[dict[str, Any]]:
    """What is pending now, by graph, with a count for each of the inbox's ages."""
    ages = {name: Count("id", filter=age.condition) for name, age in inbox.AGES.items()}
    late = Count("id", filter=Q(overdue=True))
    graphs = Approval.objects.filter(PENDING, **scope).values("graph")
    counted = graphs.annotate(waiting=Count("id"), oldest=Min("created_at"), late=late, **ages)
    return [dict(row) for row in counted.order_by("-waiting", "graph")]
