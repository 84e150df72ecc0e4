"""Tells voters, in their inbox, that a decision came to nothing. The reader clears the notice."""

from collections.abc import Collection
from typing import TYPE_CHECKING
from uuid import UUID

from django.db.models import F, Max

from approvals.models import EventType, Notice, User, Vote

if TYPE_CHECKING:
    from approvals.services.change import Change

# A decision has had its effect once the graph has finished, or has asked something new.
FRESH_STARTS = (EventType.THREAD_FINISHED, EventType.APPROVAL_CREATED)


def of_failure(change: "Change") -> None:
    """The thread failed, perhaps several nodes after the one that took the decision."""
    events = change.thread.events
    since = events.filter(type__in=FRESH_STARTS).aggregate(last=Max("number", default=0))["last"]
    decided = events.filter(type=EventType.APPROVAL_DECIDED, number__gt=since).values("approval")
    votes = Vote.objects.filter(approval__in=decided, version=F("approval__version"))
    for voter, approval in votes.exclude(user=None).values_list("user", "approval"):
        change.add(Notice(user_id=voter, approval_id=approval))


def dismiss(approval_ids: Collection[UUID], *, user: User) -> None:
    Notice.objects.filter(user=user, approval_id__in=approval_ids).delete()
