import json
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import charts
from approvals.queries import inbox
from approvals.services import deadlines, threads
from benchmarks.fill import fill
from tests.history.conftest import at
from tests.support.lab import YES_OR_NO


def figures(client, query=""):
    return client.get(f"/overview/?{query}").context["overview"]


def behind(client, url):
    """The rows that a link into the history leads to."""
    response = client.get(url.replace("/history/", "/history/export.jsonl"))
    return [json.loads(line) for line in b"".join(response.streaming_content).splitlines()]


def test_the_figures_are_those_of_the_decisions(lab, manager):
    lab.configure(lines=f'{YES_OR_NO}deadline = "1d"\non_deadline = "reject"')
    began = timezone.now() - timedelta(days=3)
    with at(began):
        ids = [lab.start() for _ in range(11)]
    for minutes, thread_id in enumerate(ids[:9], 1):
        with at(began + timedelta(minutes=minutes)):
            lab.decide(thread_id, "approve" if minutes <= 8 else "reject")
    threads.close(ids[9], actor=lab.actor("admin"), reason="Not needed")
    deadlines.enforce()
    with at(timezone.now() - timedelta(hours=2)):
        lab.start()
    lab.start()

    overview = figures(manager)

    total = overview.total
    assert total.outcomes == {"approved": 8, "rejected": 2, "withdrawn": 1}
    assert (total.approval_rate, total.median, total.p90, total.late) == (0.8, 300, 540, 1)
    assert [(name, one.volume) for name, one in overview.reviewers] == [
        ("reviewer", 9),
        ("system", 1),
    ]
    (backlog,) = overview.backlog
    assert [backlog[key] for key in ("graph", *inbox.AGES)] == ["main", 1, 1, 0, 0]


@pytest.mark.parametrize("query", ["days=7", "days=91&graph=refunds"])
def test_each_figure_links_to_exactly_its_rows(manager, query):
    fill(400, days=100 if "91" in query else 9)
    manager.cookies["reviewdash_zone"] = "Pacific/Auckland"
    overview = figures(manager, query)
    named = [one for _, one in (*overview.graphs, *overview.reviewers)]

    assert overview.total.volume == sum(period.volume for period in overview.periods) > 100
    for one in (overview.total, *overview.periods, *named):
        rows = behind(manager, one.url)
        assert (len(rows), sum(row["missed_deadline"] for row in rows)) == (one.volume, one.late)
    assert len(behind(manager, f"{overview.total.url}&late=true")) == overview.total.late > 0


def test_every_mark_lies_within_its_chart(manager):
    fill(300, days=40)
    for chart in manager.get("/overview/").context["charts"]:
        bars = [bar for column in chart.columns for bar in column.bars]
        assert bars
        assert all(-1e-9 <= bar.start <= bar.start + bar.size <= 100 + 1e-9 for bar in bars)


def test_an_empty_site_and_a_bad_period_are_explained(manager):
    assert "Nothing ended in this period" in manager.get("/overview/").text
    assert "Period: Select a valid choice" in manager.get("/overview/?days=5000").text


def test_figures_are_spelled_shortly_and_never_round_to_all_or_none():
    waits = [0, 59, 61, 3600, 12_000, 187_200]
    assert list(map(charts.duration, waits)) == ["0s", "59s", "1m", "1h", "3h 20m", "2d 4h"]
    assert list(map(charts.percent, [0, 0.001, 0.999, 1])) == ["0%", "1%", "99%", "100%"]
