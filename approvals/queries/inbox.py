"""The lists of the inbox."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery, prefetch_related_objects
from django.db.models.functions import JSONObject, Now

from approvals import rights
from approvals.models import Approval, Delivery, Notice, Thread, ThreadStatus, User
from approvals.models.approvals import AMOUNT_OR_ZERO, PENDING
from approvals.queries import paging, search, visible

VIEWS = ("all", "mine", "unassigned", "overdue", "ended")
SORTS = {
    "oldest": ("created_at", "id"),
    "newest": ("-created_at", "-id"),
    "deadline": ("deadline", "id"),
    "amount": ("-size", "-id"),
}
LATEST_DECISION = ("-decided_at", "-id")
LARGE_COLUMNS = (
    *("fields", "description", "schema", "edits", "note", "value"),
    *("thread__state", "thread__input"),
)
COUNT_CAP = 99
MOST_NOTICES = 3


class Age(NamedTuple):
    label: str
    least: timedelta | None
    under: timedelta | None

    @property
    def condition(self) -> Q:
        old_enough = Q(created_at__lte=Now() - self.least) if self.least else Q()
        return old_enough & (Q(created_at__gt=Now() - self.under) if self.under else Q())


HOUR, DAY, WEEK = timedelta(hours=1), timedelta(days=1), timedelta(weeks=1)
AGES = {
    "new": Age("Under an hour", None, HOUR),
    "hours": Age("An hour to a day", HOUR, DAY),
    "days": Age("A day to a week", DAY, WEEK),
    "weeks": Age("Over a week", WEEK, None),
}


@dataclass(frozen=True)
class Filters:
    view: str = "all"
    graph: str = ""
    age: str = ""
    q: str = ""
    sort: str = "oldest"
    cursor: str = ""


def page(user: User, filters: Filters) -> paging.Page[Approval]:
    listed = _page(_as_rows(_in_view(user, filters, filters.view)), filters)
    prefetch_related_objects([a for a in listed.items if a.is_pending and a.vote_count], "votes")
    return listed


def ids_on_page(user: User, filters: Filters) -> list[UUID]:
    found = _in_view(user, filters, filters.view).only("created_at", "deadline", "decided_at")
    return [row.id for row in _page(found, filters).items]


def _page(found: QuerySet[Approval], filters: Filters) -> paging.Page[Approval]:
    order = LATEST_DECISION if filters.view == "ended" else SORTS[filters.sort]
    return paging.page(found.annotate(size=AMOUNT_OR_ZERO), order, filters.cursor)


def counts(user: User, filters: Filters) -> dict[str, str]:
    """For each view. A search is not run again for the views that are not shown."""
    return {
        view: paging.capped_count(_in_view(user, filters, view), COUNT_CAP)
        if view != "ended" and not filters.q
        else ""
        for view in VIEWS
    }


def chosen(user: User, ids: Collection[UUID]) -> list[Approval]:
    found = _with_interrupts(visible.approvals(user)).filter(id__in=ids)
    return list(found.order_by(*SORTS["oldest"]))


def next_for(
    user: User, rows: Sequence[Approval], passed: Collection[UUID] = ()
) -> Approval | None:
    """The first row that this person can decide and nobody else has claimed, `passed` ones last."""
    free = [
        row
        for row in rows
        if row.actions
        and row.claimed_by_id in (None, user.pk)
        and not rights.vote_refusal(user, row)
    ]
    return min(free, key=lambda row: row.id in passed, default=None)


def setbacks(user: User) -> list[Approval]:
    """This person's latest decisions that did not reach their graphs, or whose graphs failed."""
    noticed = Notice.objects.filter(user=user).order_by("-id").values_list("approval_id", flat=True)
    if not (ids := list(noticed[:500])):
        return []
    undelivered = Q(interrupt__delivery__in=[Delivery.FAILED, Delivery.DROPPED])
    found = (
        _with_interrupts(visible.approvals(user))
        .filter(id__in=ids)
        .filter(undelivered | Q(thread__status=ThreadStatus.FAILED))
    )
    return list(found.order_by("-decided_at")[:MOST_NOTICES])


def runs(user: User, cursor: str | None) -> paging.Page[Thread]:
    """The threads that this person requested, latest first, each with its latest question."""
    asked = visible.approvals(user).filter(thread=OuterRef("id")).order_by("-created_at", "-id")
    latest = asked.values(summary=JSONObject(title="title", status="status"))[:1]
    own = Thread.objects.filter(requester=user).defer("state", "input")
    return paging.page(own.annotate(latest=Subquery(latest)), SORTS["newest"], cursor)


def _in_view(user: User, filters: Filters, view: str) -> QuerySet[Approval]:
    conditions = {
        "all": PENDING,
        "mine": PENDING & Q(claimed_by=user),
        "unassigned": PENDING & Q(claimed_by=None),
        "overdue": PENDING & Q(overdue=True),
        "ended": ~PENDING,
    }
    found = visible.approvals(user).filter(conditions[view])
    if filters.age:
        found = found.filter(AGES[filters.age].condition)
    return search.matching(found.filter(graph=filters.graph) if filters.graph else found, filters.q)


def _as_rows(approvals: QuerySet[Approval]) -> QuerySet[Approval]:
    return approvals.select_related("thread", "claimed_by").defer(*LARGE_COLUMNS)


def _with_interrupts(approvals: QuerySet[Approval]) -> QuerySet[Approval]:
    found = _as_rows(approvals).select_related("interrupt")
    return found.defer("interrupt__payload", "interrupt__conversation")
