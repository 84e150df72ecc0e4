"""The front page, the list of threads and a thread's page."""

import re
import tomllib

import pytest
from django.contrib.admin import site
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals.admin import threads as thread_pages
from approvals.admin.base import page_of
from approvals.models import Event, Graph, Thread
from approvals.queries import attention
from approvals.services import people
from approvals.services.actors import SYSTEM
from tests.admin.helpers import THREADS, confirm, failing_once, listed, pass_days
from tests.support.lab import ask, in_turn


def test_each_concern_is_counted_and_filters_the_list(lab, admin):
    lab.configure(in_turn(ask, failing_once()))
    expected = {"backlog": lab.elsewhere({"value": 1})}
    Graph.objects.update(configured_at=timezone.now())
    expected["unclaimed"] = lab.elsewhere({"value": 1}, "order-7")
    lab.discover()
    expected["stale"] = lab.start()
    pass_days(8, expected["stale"])
    expected["failed"] = lab.decide(lab.start()).thread_id
    expected["blocked"], expected["answered_elsewhere"], _ = lab.start(), lab.start(), lab.start()
    Thread.objects.filter(id=expected["blocked"]).update(error="No answer can be routed.")
    Thread.objects.filter(id=expected["answered_elsewhere"]).update(answered_elsewhere=True)

    counts = {key: count for key, _, count in admin.get("/admin/").context["concerns"]}
    assert counts == dict.fromkeys(expected, "1")
    for state, thread_id in expected.items():
        assert listed(admin, f"?state={state}") == [thread_id]


def test_the_front_page_says_whether_a_worker_is_alive(admin):
    assert "No worker is alive" in admin.get("/admin/").text
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO procrastinate_workers DEFAULT VALUES")
    assert "A worker is alive" in admin.get("/admin/").text


def test_a_graph_that_fails_to_load_is_shown_while_it_is_configured(lab, admin):
    lab.configure(more='[graphs.broken]\npath = "missing.py:graph"\n')
    assert "missing.py:graph cannot be loaded" in admin.get("/admin/").text
    lab.configure()
    assert "missing.py" not in admin.get("/admin/").text


def test_a_rule_that_too_few_people_can_satisfy_is_flagged(lab, admin):
    lab.configure(lines='[[graphs.main.rules]]\ngroup = "finance"\n')
    assert "Rule 1 of the graph main needs 1 approval" in admin.get("/admin/").text
    lab.person("finance-1", groups=["finance"])
    assert "Rule 1" not in admin.get("/admin/").text


def test_an_unclaimed_thread_is_listed_with_the_line_that_claims_it(lab, admin):
    lab.configure()
    thread_id = lab.elsewhere({"value": 1}, "order-7")
    lab.discover()
    line = "thread_prefix = &quot;order-&quot;"
    assert line in admin.get(f"{THREADS}?state=unclaimed").text
    assert line in admin.get(page_of(Thread, thread_id)).text
    table = '[graphs.orders]\npath = "tests.support.lab:graphs.main"\n'
    lab.use_config(table + attention.claiming_line(thread_id))
    lab.discover()
    assert (listed(admin, "?state=unclaimed"), lab.approval(thread_id).graph) == ([], "orders")


@pytest.mark.parametrize(
    ("thread_id", "prefix"),
    [("büro/7", "büro/"), ("a_b_1", "a_"), ("42", ""), ("deadbeef-0000-4000", ""), ('"x-1', "")],
)
def test_the_claiming_line_is_valid_config(thread_id, prefix):
    assert tomllib.loads(attention.claiming_line(thread_id)) == {"thread_prefix": prefix}


def test_threads_filter_by_graph_node_age_and_id(lab, admin):
    def second(state):
        return ask(state)

    lab.configure(
        in_turn(ask, second), more='[graphs.other]\npath = "tests.support.lab:graphs.main"'
    )
    old, further = lab.start(), lab.decide(lab.start()).thread_id
    other = lab.start(graph="other", thread_id="100%_sure")
    pass_days(2, old)
    assert listed(admin, "?graph=other") == listed(admin, "?q=+100%25_") == [other]
    assert listed(admin, "?node=second") == [further]
    assert listed(admin, "?age=1d") == listed(admin, "?age=1d&graph=main&node=ask") == [old]
    assert "?node=second" in admin.get(THREADS).text


@pytest.mark.parametrize("query", ["", "?status=paused", "?state=stale", "?q=t-"])
def test_paging_shows_each_thread_once_and_counts_no_further_than_its_cap(
    lab, admin, monkeypatch, query
):
    monkeypatch.setattr(thread_pages.ThreadAdmin, "list_per_page", 2)
    lab.configure()
    ids, seen = [lab.start() for _ in range(5)], []
    pass_days(8)
    with CaptureQueriesContext(connection) as queries:
        while query is not None:
            page = admin.get(THREADS + query)
            seen += [thread.id for thread in page.context["cl"].result_list]
            link = re.search(r'rel="next" href="(.+?)"', page.text)
            query = link and link[1].replace("&amp;", "&")
    assert sorted(seen) == ids
    for sql in (one["sql"] for one in queries):
        assert not re.search("OFFSET|DISTINCT", sql)
        assert "COUNT" not in sql or "LIMIT" in sql


@pytest.mark.parametrize("query", ["state=x", "age=soon", "cursor=x", "q=%00", "graph=%00"])
def test_a_bad_filter_leads_back_to_the_plain_list(admin, query):
    assert admin.get(f"{THREADS}?{query}").url == f"{THREADS}?e=1"


@pytest.mark.parametrize("thread_id", ["a/../b/change/", "ü 注文?#%2F_2F", "..", "add", "<b>x"])
def test_any_thread_id_has_a_page_and_takes_an_action(lab, admin, thread_id):
    lab.configure()
    lab.start(thread_id=thread_id)
    listing = admin.get(THREADS).text
    url = re.search(r'field-id"><a href="(.+?)"', listing)[1].replace("&#x27;", "'")
    page = admin.get(url)
    assert page.context["thread"].id == thread_id
    assert "/../" not in url
    assert "<b>" not in listing + page.text
    confirm(admin, admin.get(re.search(r'href="([^"]+/close/[^"]+)"', page.text)[1]))
    assert lab.thread(thread_id).status == "closed"


def test_a_threads_page_shows_its_timeline_error_state_and_only_actions_that_apply(lab, admin):
    lab.configure(in_turn(ask, failing_once()))
    thread_id = lab.decide(lab.start({"customer": "cust_9"}), note="Looks right.").thread_id
    page = admin.get(page_of(Thread, thread_id))
    for text in ("pay raised ValueError", "Run requested", "Looks right."):
        assert text in page.text
    assert "cust_9" in page.text.partition("Last state")[2].partition("Timeline")[0]
    assert [one.name for one in page.context["offered"]] == ["retry", "ask_again", "close"]


def test_a_long_timeline_comes_in_parts(lab, admin, monkeypatch):
    monkeypatch.setattr(thread_pages, "SHOWN", 4)
    lab.configure()
    url = page_of(Thread, lab.decide(lab.start()).thread_id)
    assert [event.number for event in admin.get(url).context["events"]] == [3, 4, 5, 6]
    assert [event.number for event in admin.get(f"{url}?until=2").context["events"]] == [1, 2]


def test_nothing_can_be_deleted_and_no_vote_or_event_changed(lab, admin):
    user = people.add_user("finance-1", actor=SYSTEM, roles=["reviewer"])
    lab.configure()
    thread_id, event = lab.start(), Event.objects.get(thread=None)
    assert not {"vote", "approval"} & {model._meta.model_name for model in site._registry}
    assert {model._meta.app_label for model in site._registry} == {"approvals"}
    assert "finance-1" in admin.get("/admin/approvals/event/").text
    assert admin.get(page_of(Event, event.pk)).status_code == 200
    for url in (
        f"event/{event.pk}/change/",
        f"event/{event.pk}/delete/",
        f"thread/{thread_id}/delete/",
        f"user/{user.pk}/delete/",
        "thread/add/",
        "token/add/",
    ):
        assert admin.post(f"/admin/approvals/{url}", {"post": "yes"}).status_code == 403


@pytest.mark.parametrize("url", ["/admin/", THREADS, f"{THREADS}actions/close/?thread=t-1"])
def test_the_admin_needs_the_admin_role(lab, client, url):
    client.force_login(lab.person("everything-else", "requester", "reviewer", "manager"))
    assert client.get(url, follow=True).status_code == 403
