import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from langgraph.types import Command

from approvals import rests, rows, waiting
from approvals.models import Thread
from approvals.queries import states
from approvals.services import runs
from reviewdash import db, web
from tests.support.lab import YES_OR_NO, ask, in_turn
from tests.support.processes import eventually

LISTENERS = "FROM pg_stat_activity WHERE query LIKE 'LISTEN reviewdash_at_rest'"


@pytest.fixture
def later(api, monkeypatch):
    """Makes a call in another thread, and returns once it waits for news."""
    asleep = set()
    await_news = waiting.Watch._await_news

    def spy(watch, thread_id):
        asleep.add(watch)
        return await_news(watch, thread_id)

    def run(call):
        try:
            return call().json()
        finally:
            connection.close()

    def begin(call):
        before = len(asleep)
        future = pool.submit(run, call)
        eventually(lambda: len(asleep) > before)
        return lambda: future.result(timeout=30)  # Well short of the 60 s that each asks for.

    monkeypatch.setattr(waiting.Watch, "_await_news", spy)
    with ThreadPoolExecutor(8) as pool:
        yield begin


@pytest.fixture
def listening(api):
    with waiting.watch(30) as watch:
        watch._await_news("")


def test_the_reply_shows_the_state_after_the_wait(api, lab, later):
    requester, reviewer = api("requester"), api()
    started = later(lambda: requester.start(query="?wait=60"))
    lab.work()
    assert (started()["status"], started()["waiting_on"]) == ("paused", ["ask"])
    approval = lab.approval("t-1")
    decided = later(lambda: reviewer.decide(approval, query="?wait=3600"))
    lab.work()
    assert decided() == reviewer.get(f"/approvals/{approval.id}").json()
    assert decided()["delivery"] == "delivered"


def test_a_failure_is_in_the_reply_and_not_in_the_notification(api, lab, later, listening):
    def pay(state):
        raise ValueError("no such card: 4242")

    lab.configure(in_turn(pay))
    with db.connect() as eavesdropper:
        eavesdropper.execute(f"LISTEN {rests.CHANNEL}")
        requester = api("requester")
        started = later(lambda: requester.start(query="?wait=60"))
        lab.work()
        (heard,) = eavesdropper.notifies(timeout=30, stop_after=1)
    assert started()["error"] == "pay raised ValueError: no such card: 4242"
    assert rests.Rest.parse(heard.payload).status == "failed"
    assert "card" not in heard.payload


def test_a_decision_that_is_dropped_is_not_reported_as_delivered(api, lab, later, listening):
    approval, reviewer = lab.approval(lab.start()), api()
    decided = later(lambda: reviewer.decide(approval, query="?wait=60"))
    lab.elsewhere(Command(resume="theirs"), approval.thread_id)
    lab.work()
    assert (decided()["delivery"], lab.thread(approval.thread_id).status) == ("dropped", "finished")


def test_a_rest_too_long_for_a_notification_is_read_from_the_row(api, lab, later, listening):
    def node(state):
        return ask(state)

    node.__name__ = "ü" * 4000
    lab.configure(in_turn(node))
    requester = api("requester")
    started = later(lambda: requester.start(query="?wait=60"))
    lab.work()
    assert started()["waiting_on"] == [node.__name__]


@pytest.mark.parametrize("news", [lambda rest: rest.payload(), lambda rest: "{not ours"])
def test_old_or_foreign_news_does_not_end_a_wait(api, lab, listening, news):
    lab.configure(in_turn(lambda state: {}))
    earlier = rests.Rest.of(lab.thread(lab.start()), set())
    with waiting.watch(0.3) as watch:
        rows.query("SELECT pg_notify(%s, %s)", rests.CHANNEL, news(earlier))
        thread = runs.start("main", "t-1", {}, actor=lab.actor("requester"), new_turn=True)
        watch.follow(thread)
    assert (earlier.status, thread.status) == ("finished", "running")


def test_a_wait_that_runs_out_answers_with_how_things_stand(api):
    response = api("requester").start(query="?wait=0.05")
    assert (response.status_code, response.json()["status"]) == (202, "running")


def test_a_vote_that_queues_nothing_does_not_wait(api, lab, monkeypatch):
    lab.configure(lines=YES_OR_NO + '[[graphs.main.rules]]\ngroup = "finance"\napprovals = 2\n')
    approval = lab.approval(lab.start())
    monkeypatch.delattr(waiting.Watch, "_await_news")
    voted = api(groups=["finance"]).decide(approval, query="?wait=60")
    assert voted.json()["status"] == "pending"


def test_waits_share_one_listener_and_hold_no_connection(api, lab, later, listening):
    requester = api("requester")
    replies = [later(lambda n=n: requester.start(f"t-{n}", query="?wait=60")) for n in range(4)]
    assert rows.query(f"SELECT count(*) {LISTENERS}") == [(1,)]
    stats = connection.pool.get_stats
    eventually(lambda: stats()["pool_size"] - stats()["pool_available"] == 1)  # this thread's
    lab.work()
    assert [reply()["status"] for reply in replies] == ["paused"] * 4


def test_a_rest_that_comes_while_nobody_listens_is_noticed(api, lab, later, listening):
    requester = api("requester")
    started = later(lambda: requester.start(query="?wait=60"))
    assert rows.query(f"SELECT pg_terminate_backend(pid, 10000) {LISTENERS}") == [(True,)]
    Thread.objects.update(status="finished")  # with no notification
    assert started()["status"] == "finished"
    started = later(lambda: requester.start("t-2", query="?wait=60"))
    eventually(lambda: rows.query(f"SELECT count(*) {LISTENERS}") == [(1,)])
    lab.work()
    assert started()["status"] == "paused"


def test_past_the_cap_a_call_takes_effect_and_answers_at_once(api, lab, later, monkeypatch):
    monkeypatch.setattr(waiting, "MOST_WAITS", 1)
    requester = api("requester")
    held = later(lambda: requester.start(query="?wait=60"))
    assert requester.start("t-2", query="?wait=60").json()["status"] == "running"
    lab.work()
    assert held()["status"] == lab.thread("t-2").status == "paused"


def test_an_outage_during_the_wait_does_not_unsay_the_decision(api, lab, monkeypatch):
    def unreachable(thread, interrupt):
        raise OperationalError

    monkeypatch.setattr(states, "refresh", unreachable)
    response = api().decide(lab.ask_about("ok?"), query="?wait=0.05")
    assert (response.status_code, response.json()["delivery"]) == (200, "queued")


@pytest.mark.parametrize("wait", ["-1", "nan", "soon"])
def test_a_wrong_wait_is_refused_before_anything_is_done(api, wait):
    assert api("requester").start(query=f"?wait={wait}").status_code == 422
    assert not Thread.objects.exists()


def test_the_hot_path_keeps_to_its_statements(api, lab, listening, monkeypatch):
    """The work is done before the request begins to wait, so this also shows no wake-up missed."""
    follow = waiting.Watch.follow

    def work_first(watch, *args):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: (lab.work(), connection.close())).result()
        follow(watch, *args)
        assert time.monotonic() < watch._ends

    def statements(call):
        with CaptureQueriesContext(connection) as captured:
            reply = call().json()
        return reply, [one["sql"].split()[0] for one in captured]

    monkeypatch.setattr(waiting.Watch, "follow", work_first)
    requester, reviewer = api("requester"), api()
    thread, sent = statements(lambda: requester.start(query="?wait=60"))
    assert thread["status"] == "paused"
    assert sent == ["SELECT", "WITH"]
    approval = lab.approval("t-1")
    decided, sent = statements(lambda: reviewer.decide(approval, query="?wait=60"))
    assert decided["delivery"] == "delivered"
    assert sent == ["SELECT", "SELECT", "WITH"]


def test_a_site_full_of_waits_still_serves_and_answers_them_when_it_stops(make_site):
    graph = f'[graphs.main]\npath = "graph.py:graph"\n{YES_OR_NO}'
    site = make_site(graph, files={"graph.py": ""}).start("--no-worker")
    api, calls = site.api(site.add_user("requester")), web.THREADS + 6

    def start(number):
        return api.post(
            "/runs?wait=60", json={"graph": "main", "thread_id": str(number), "input": 1}
        )

    with ThreadPoolExecutor(calls) as pool:
        replies = [pool.submit(start, number) for number in range(calls)]
        eventually(lambda: site.sql("SELECT count(*) FROM approvals_thread") == [(calls,)])
        assert site.client().get("/healthz").status_code == 200
        assert sum(not reply.done() for reply in replies) >= waiting.MOST_WAITS
        site.stop()
        assert {reply.result().json()["status"] for reply in replies} == {"running"}
