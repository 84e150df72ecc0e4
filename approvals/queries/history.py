"""Approvals that have ended, newest first, for managers."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from approvals.models import Approval, Interrupt, Role, Thread, User
from approvals.models.approvals import PENDING
from approvals.queries import paging

ORDER = ("-decided_at", "-id")
EXPORT_BATCH = 250
MOST_SUGGESTED = 500


def ended() -> QuerySet[Approval]:
    return Approval.objects.filter(~PENDING)


def start_of(day: date) -> datetime:
    """In the reader's time zone."""
    return timezone.make_aware(datetime.combine(day, time.min))


def end_of(day: date) -> datetime:
    return start_of(day + timedelta(days=1))


def page(approvals: QuerySet[Approval], cursor: str | None) -> paging.Page[Approval]:
    found = approvals.defer("fields", "description", "schema")
    return paging.page(found.prefetch_related(_deliveries()), ORDER, cursor)


def everything(approvals: QuerySet[Approval]) -> Iterator[list[Approval]]:
    """A batch at a time, with no transaction held open for a slow download."""
    threads = Prefetch("thread", Thread.objects.only("status", "requested_by", "erased_at"))
    found = approvals.prefetch_related(_deliveries(), threads, "votes")
    cursor = None
    while True:
        batch = paging.page(found, ORDER, cursor, EXPORT_BATCH)
        yield batch.items
        if not (cursor := batch.next_cursor):
            return


def _deliveries() -> "Prefetch[str]":
    return Prefetch("interrupt", Interrupt.objects.only("delivery"))


def voter_names() -> list[str]:
    people = User.objects.filter(roles__overlap=[Role.REVIEWER, Role.ADMIN]).order_by("username")
    return list(people.values_list("username", flat=True)[:MOST_SUGGESTED])
