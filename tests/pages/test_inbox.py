import re
from datetime import timedelta
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.timezone import now

from approvals.models import Approval
from approvals.queries import health, paging
from approvals.views import pulse
from tests.support.lab import YES_OR_NO

LARGE = "[[graphs.main.rules]]\nwhen = { amount__gte = 1000 }\napprovals = 2\n"


@pytest.fixture
def asked(lab):
    lab.configure(lines=f"{YES_OR_NO}bulk_approve = true\n{LARGE}")
    given = [("ant", "20.10", "eur"), ("bee", 5000, ""), ("cat", "0.20", "EUR"), ("dog", 7, "usd")]
    payloads = [dict(zip(("title", "amount", "currency"), one, strict=True)) for one in given]
    return [lab.approval(lab.start(payload)) for payload in payloads]


def selection(approvals, action, **more):
    return {"item": [f"{one.id}:{one.version}" for one in approvals], "action": action, **more}


def test_nothing_is_visible_without_signing_in(client, asked):
    address = asked[0].get_absolute_url()
    pages = ["/", "/inbox/", "/runs/", "/start/", "/thread/?id=t-1", "/pulse/?seen=x:y", address]
    for page in [*pages, f"{address}full/", f"{address}standing/", "/inbox/bulk/"]:
        assert client.get(page).url.startswith("/accounts/login/")
        assert client.get(page, headers={"HX-Request": "true"}).status_code == 401


def test_each_role_has_its_own_pages(visit, asked):
    assert visit("requester").get("/inbox/").status == 403
    assert visit("reviewer").get("/start/").status == 403
    assert visit("manager").get("/inbox/").actions == []
    assert visit("manager").post("/inbox/bulk/", selection(asked, "reject")).status == 403


def test_views_sorts_and_search_are_read_from_the_address(lab, visit, asked):
    reviewer = visit()
    reviewer.press(asked[1], "claim")
    Approval.objects.filter(id=asked[2].id).update(overdue=True)
    lab.decide(asked[3])
    for query, rows in {
        "": "ant bee cat",
        "view=mine": "bee",
        "view=unassigned": "ant cat",
        "view=overdue": "cat",
        "view=ended": "dog",
        "sort=newest": "cat bee ant",
        "sort=amount": "bee ant cat",
        "sort=deadline": "ant bee cat",
        "q=EUR": "ant cat",
        "graph=other%00": "",
    }.items():
        assert reviewer.get(f"/inbox/?{query}").rows == rows.split(), query
    assert "All 3 Mine 1 Unassigned 2 Overdue 1" in reviewer.get("/inbox/").text
    for query in ("view=everything", "sort=id", "cursor=x"):
        assert reviewer.get(f"/inbox/?{query}").status == 422


def test_each_age_of_the_overviews_backlog_links_to_its_own_rows(visit, asked):
    for approval, hours in zip(asked, (200, 30, 25, 0), strict=True):
        Approval.objects.filter(id=approval.id).update(created_at=now() - timedelta(hours=hours))
    manager = visit("manager")
    links = re.findall(r'href="([^"]+age=\w+)" aria-label="(.*?)"', manager.get("/overview/").html)
    assert {label: manager.get(unescape(url)).rows for url, label in links} == {
        "Under an hour: 1": ["dog"],
        "A day to a week: 2": ["bee", "cat"],
        "Over a week: 1": ["ant"],
    }


def test_the_next_page_keeps_the_sort(visit, asked, monkeypatch):
    monkeypatch.setattr(paging.page.__wrapped__, "__defaults__", (None, 3))
    first = visit().get("/inbox/?sort=amount")
    address = re.search(r'href="([^"]+)">Next', first.html)[1]
    assert first.rows + visit().get(unescape(address)).rows == ["bee", "ant", "dog", "cat"]


def test_the_list_costs_no_query_a_row_and_reads_no_payload(lab, visit, asked):
    reviewer = visit()

    def queries():
        with CaptureQueriesContext(connection) as captured:
            reviewer.get("/inbox/", htmx=True)
        return [query["sql"] for query in captured]

    before = queries()
    reviewer.press(lab.approval(lab.start()), "claim")
    assert len(queries()) == len(before)
    assert not [sql for sql in before if re.search(r'\."(fields|payload|state)"', sql)]


def test_no_list_of_approvals_is_prepared(visit, asked):
    def prepared():
        with connection.cursor() as cursor:
            cursor.execute("SELECT statement FROM pg_prepared_statements")
            return {sql for (sql,) in cursor if '"approvals_approval"' in sql}

    manager, before = visit("manager"), prepared()
    for page in ["/inbox/", "/overview/", f"/thread/?id={asked[0].thread_id}"] * 4:
        assert manager.get(page).status == 200
    assert prepared() <= before


def test_a_claim_names_its_holder_and_stops_no_vote(visit, asked):
    first, second = visit(), visit("reviewer-2")
    first.press(asked[0], "claim")
    refused = second.press(asked[0], "claim", {"note": "Kept"})
    assert (refused.status, refused.form["note"]) == (409, "Kept")
    assert "reviewer has claimed this" in refused.text
    assert "Claimed by reviewer" in second.press(asked[0], "release").text
    assert "Claimed by you" in second.press(asked[0], "take_over").text
    assert "Approved by reviewer" in first.press(asked[0], "approve").text


def test_the_next_item_skips_what_others_have_claimed_and_wraps_round(visit, asked):
    visit("reviewer-2").press(asked[2], "claim")

    def approve(approval, query="?view=all"):
        return visit().post(approval.get_absolute_url() + query, {"action": "approve"}, htmx=True)

    assert approve(asked[1]).asked == "dog"
    assert approve(asked[3]).asked == "ant"
    assert approve(asked[0]).asked == "ant"  # Only a claimed one, and one voted on, are left.


def test_bulk_previews_totals_and_leaves_out_what_needs_several_people(visit, asked):
    preview = visit().post("/inbox/bulk/", selection(asked, "approve"))
    assert "Approve 3 approvals?" in preview.text
    assert "Total20.30 EUR Total7 USD" in preview.text
    assert "It needs several people" in preview.text
    assert re.findall(r">(ant|bee|cat|dog)<", preview.html) == ["ant", "cat", "dog", "bee"]
    assert not Approval.objects.exclude(vote_count=0).exists()


def test_bulk_gives_a_result_for_each_item(lab, visit, asked):
    lab.decide(asked[0], "reject", by="reviewer-2")
    Approval.objects.filter(id=asked[2].id).update(version=2)
    result = visit().post("/inbox/bulk/", selection(asked, "approve", confirm="", note="Routine"))
    assert "1 of 4 done" in result.text
    assert "already rejected by reviewer-2" in result.text
    assert "since you read it" in result.text
    assert list(Approval.objects.filter(note="Routine")) == [asked[3]]


def test_bulk_approval_needs_the_config_but_rejection_does_not(lab, visit):
    lab.configure()
    chosen = [lab.approval(lab.start())]
    refused = visit().post("/inbox/bulk/", selection(chosen, "approve", confirm=""))
    assert "does not allow approving in bulk" in refused.text
    assert "1 of 1" in visit().post("/inbox/bulk/", selection(chosen, "reject", confirm="")).text
    assert visit().post("/inbox/bulk/", {"item": "x", "action": "reject"}).status == 422


@pytest.fixture
def beat(visit, monkeypatch):
    """Asks the pulse, at a clock that the test sets."""
    client = visit().client
    pulse._news.cache_clear()
    monkeypatch.setattr(health, "STARTING_UNTIL", 0)
    monkeypatch.setattr(pulse, "allowance", pulse.Allowance())

    def ask(second, seen=""):
        monkeypatch.setattr(pulse, "monotonic", lambda: second)
        return client.get("/pulse/", {"seen": seen})

    return ask


@pytest.mark.parametrize(("clock", "is_warned"), [(-1, False), (1, True)])
def test_a_missing_worker_is_announced_once_it_has_had_time_to_start(
    visit, beat, monkeypatch, clock, is_warned
):
    monkeypatch.setattr(health, "monotonic", lambda: clock)
    banner = re.search(r'id="no-worker"[^>]*', visit().client.get("/inbox/").text)[0]
    assert ("hidden" not in banner, not beat(1).json()["worker"]) == (is_warned, is_warned)


def test_the_pulse_says_nothing_changed_without_a_query(
    lab, visit, asked, beat, django_assert_num_queries
):
    news = beat(1).json()
    assert news["worker"] is False
    with django_assert_num_queries(0):
        assert beat(1, news["stamp"]).status_code == 204
    assert beat(2, news["stamp"]).status_code == 204
    visit().press(asked[0], "claim")
    claimed = beat(3, news["stamp"]).json()
    lab.decide(asked[1])
    assert beat(4, claimed["stamp"]).status_code == 200


def test_only_so_many_pages_refresh_at_once(lab, asked, beat):
    old = beat(1).json()["stamp"]
    lab.decide(asked[0])
    assert [beat(2, old).status_code for _ in range(30)].count(200) == pulse.LARGEST_BURST
    assert beat(3, old).status_code == 200


def test_a_requester_starts_a_run_and_follows_it(lab, visit):
    lab.configure(lines=f'{YES_OR_NO}example = {{ value = "Ship it?" }}\n')
    requester = visit("requester")
    form = {"graph": "main", "thread_id": " a/../é?# ", **requester.get("/start/").form}
    broken = requester.post("/start/", {**form, "input": "{oops"})
    assert (broken.status, broken.form["input"]) == (422, "{oops")
    assert "The graph is running" in requester.post("/start/", form).text
    assert requester.post("/start/", form).status == 409
    lab.work()
    address = re.search(r'href="(/thread/[^"]+)"', requester.get("/").html)[1]
    assert "waiting on: ask. Ship it?" in requester.get(address).text
    lab.decide("a/../é?#", "reject")
    assert "Ship it? Rejected Finished" in requester.get("/runs/").text
    assert visit("requester-2").get(address).status == 404
