"""Lets messages that come thick and fast gather, and turns them into one."""

from collections import Counter
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import rows
from approvals.lanes import Kind
from approvals.models import Message
from approvals.services import outbox


class Patience(NamedTuple):
    quiet: timedelta  # A burst is over when nothing has come for so long.
    longest: timedelta


FOR_NEWS = Patience(timedelta(seconds=3), timedelta(minutes=1))
FOR_A_FLOOD = Patience(timedelta(seconds=10), timedelta(minutes=30))

TAKE = """
    WITH taken AS (
        DELETE FROM approvals_message WHERE lane = %s AND kind = %s AND due_at <= %s
        RETURNING approval_id)
    SELECT a.graph, a.audience, t.requester_id, count(*)
    FROM approvals_approval a JOIN approvals_thread t ON t.id = a.thread_id
    WHERE a.id IN (SELECT approval_id FROM taken) AND a.status = 'pending' GROUP BY 1, 2, 3"""


class Tally(NamedTuple):
    """So many pending approvals, which the same people may decide."""

    graph: str
    audience: list[str]
    requester_id: int | None
    approvals: int


def is_over(messages: QuerySet[Message], patience: Patience) -> bool:
    """Whether there are messages, and they have waited enough for more."""
    times, now = messages.values_list("due_at", flat=True), timezone.now()
    first = times.first()
    last = first and times.last()
    if not (first and last):
        return False
    return now - last >= patience.quiet or now - first >= patience.longest


def take(lane: str, kind: Kind) -> list[Tally]:
    """Remove these messages once their flood is over. Queue its summary in the same transaction."""
    if not is_over(outbox.due(lane).filter(kind=kind), FOR_A_FLOOD):
        return []
    return [Tally(*row) for row in rows.query(TAKE, lane, str(kind), timezone.now())]


def by_graph(tallies: list[Tally]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for tally in tallies:
        counts[tally.graph] += tally.approvals
    return counts


@transaction.atomic
def sum_up(lane: str, kind: Kind) -> None:
    if counts := by_graph(take(lane, kind)):
        outbox.put(lane, Kind.SUMMARY, details={"graphs": counts})
