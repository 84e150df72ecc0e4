from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from approvals.errors import Invalid
from approvals.models import Thread
from approvals.queries import paging

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def threads(db):
    Thread.objects.bulk_create(
        Thread(
            id=f"t{n * 7 % 23:02}",
            status="paused",
            created_at=NOON + timedelta(microseconds=n % 4),
            due_at=NOON + timedelta(days=n % 2) if n % 3 else None,
        )
        for n in range(23)
    )
    return Thread.objects.all()


@pytest.mark.parametrize(
    "order",
    [("id",), ("-created_at", "-id"), ("due_at", "id"), ("-due_at", "created_at", "-id")],
)
def test_pages_hold_each_row_once_in_both_directions(threads, order):
    pages = [paging.page(threads, order, limit=5)]
    while pages[-1].next_cursor:
        pages.append(paging.page(threads, order, pages[-1].next_cursor, 5))
    assert [row for page in pages for row in page.items] == list(threads.order_by(*order))
    for earlier, later in pairwise(pages):
        assert paging.page(threads, order, later.previous_cursor, 5) == earlier


def test_a_cursor_from_elsewhere_is_invalid(threads):
    other = paging.page(threads, ("-id",), limit=5).next_cursor
    for cursor in (other, "nonsense", "a.b", "\0", "é.é"):
        with pytest.raises(Invalid, match="cursor"):
            paging.page(threads, ("id",), cursor)


def test_a_count_stops_at_its_cap(threads):
    assert [paging.capped_count(threads, cap) for cap in (22, 23)] == ["22+", "23"]
