"""The history page and its filters."""

import pytest

from approvals.queries import paging
from benchmarks.fill import fill
from tests.history.conftest import at
from tests.support.lab import YES_OR_NO

OTHER = f'[graphs.other]\npath = "tests.support.lab:graphs.main"\n{YES_OR_NO}'
TWO_FOR_LARGE = "[[graphs.main.rules]]\nwhen = { amount__gte = 1000 }\napprovals = 2"


@pytest.fixture
def past(lab):
    lab.configure(lines=YES_OR_NO + TWO_FOR_LARGE, more=OTHER)
    lab.person("reviewer-1", email="one@example.com")
    lab.start({"amount": 5}, thread_id="small")
    lab.start({"amount": 5000}, thread_id="large")
    lab.start({"amount": 7}, thread_id="other", graph="other")
    lab.start({"amount": 9}, thread_id="open")
    with at("2026-03-01 12:00"):
        lab.decide("small", by="reviewer-1", note="Receipt seen", work=False)
        lab.decide("large", by="reviewer-1", work=False)
    with at("2026-03-01 23:30"):
        lab.decide("large", by="reviewer-2", work=False)
    with at("2026-03-02 12:00"):
        lab.decide("other", "reject", by="reviewer-2", work=False)


def listed(client, query=""):
    return [row.thread_id for row in client.get(f"/history/?{query}").context["page"].items]


def test_each_filter_narrows_what_has_ended(manager, past):
    expected = {
        "": ["other", "large", "small"],
        "q=&graph=&outcome=&person=&since=&until=": ["other", "large", "small"],
        "graph=other": ["other"],
        "graph=retired": [],
        "outcome=approved": ["large", "small"],
        "person=reviewer-1": ["large", "small"],
        "person=+REVIEWER-2+": ["other", "large"],
        "person=one@example.com": ["large", "small"],
        "since=2026-03-02": ["other"],
        "until=2026-03-01": ["large", "small"],
        "q=receipt": ["small"],
        "late=true": [],
        "person=reviewer-2&outcome=approved&graph=main&q=5,000": ["large"],
    }
    assert {query: listed(manager, query) for query in expected} == expected


def test_dates_are_the_readers_own(manager, past):
    manager.cookies["reviewdash_zone"] = "Europe/Berlin"
    assert listed(manager, "since=2026-03-02&until=2026-03-02") == ["other", "large"]
    assert "2 Mar 2026, 00:30 CET" in manager.get("/history/").text


def test_a_vote_is_still_found_once_its_voter_is_deleted(lab, manager, past):
    lab.person("reviewer-1").delete()
    assert listed(manager, "person=reviewer-1") == ["large", "small"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("since=3/4/2026", "Write the date as 2027-01-31."),
        ("until=9999-12-31", "9998-12-31"),
        ("since=2026-03-02&until=2026-03-01", "This is before the first day."),
        ("outcome=maybe", "maybe is not one of the available choices"),
        ("person=a%00b", "Null characters"),
        ("q=" + "+".join(map(str, range(40))), "at most 32 words"),
    ],
)
def test_a_bad_filter_is_named_and_lists_nothing(manager, past, query, message):
    for path in ("/history/", "/history/export.csv"):
        response = manager.get(f"{path}?{query}")
        assert response.status_code in (400, 422)
        assert message in response.text
        assert "/approvals/0" not in response.text


@pytest.mark.parametrize("path", ["/history/", "/history/export.csv", "/overview/"])
def test_only_managers_are_let_in(lab, client, path):
    assert client.get(path).url.startswith("/accounts/login/")
    client.force_login(lab.person("almost", "reviewer", "requester", "admin"))
    assert client.get(path).status_code == 403


def test_text_from_payloads_and_notes_stays_text(lab, manager):
    lab.configure()
    lab.decide(lab.start({"title": "<img src=x>"}, thread_id="<b>"), note="<script>")
    page = manager.get("/history/").text
    assert all(f"&lt;{tag}" in page for tag in ("img src=x", "b&gt;", "script"))


def test_pages_hold_each_row_once_in_a_fixed_number_of_queries(
    manager, django_assert_max_num_queries
):
    fill(2 * paging.PAGE_SIZE + 10, pending=0)
    seen, cursor = [], ""
    while cursor is not None:
        with django_assert_max_num_queries(8):
            page = manager.get("/history/", {"cursor": cursor}).context["page"]
        seen += page.items
        cursor = page.next_cursor
    assert len(set(seen)) == len(seen) == 2 * paging.PAGE_SIZE + 10
    assert seen == sorted(seen, key=lambda row: row.decided_at, reverse=True)
