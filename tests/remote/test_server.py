"""Graphs on an Agent Server, against a stand-in. interop/ has a real one."""

import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from langgraph.types import interrupt

from approvals.models import Thread
from approvals.runtime import Unavailable, contact, server_api
from approvals.services import changes, progress, threads
from tests.remote.conftest import CAMEL_CASE, fates, problem, try_again
from tests.support.lab import YES_OR_NO, ask, in_turn, side_by_side
from tests.support.processes import eventually

DELIVERED, QUEUED, PENDING = ("approved", "delivered"), ("approved", "queued"), ("pending", None)


def confirm(state):
    return {"log": [interrupt("sure?")]}


def on_runs(answer):
    return lambda request: answer if request == "POST runs" else None


def test_a_run_is_started_resumed_by_interrupt_id_and_followed_to_its_end(lab, hosted, server):
    thread = hosted.start(thread_id="order/1 ü")
    assert (thread.status, thread.waiting_on) == ("paused", ["ask"])
    key = lab.approval(thread.id).interrupt.key

    thread = hosted.decide(thread.id)

    assert server.runs[thread.id][0]["kwargs"]["command"] == {"resume": {key: "yes"}}
    assert (thread.status, thread.state["log"]) == ("finished", ["yes"])
    assert fates(lab, thread.id) == [DELIVERED]


@pytest.mark.parametrize("nested", [False, True])
def test_parallel_questions_each_get_their_own_answer(lab, hosted, server, nested):
    both = side_by_side(ask, confirm)
    hosted.configure(in_turn(both) if nested else both)
    hosted.start()
    by_node = {one.node: one for one in lab.pending("t")}
    assert hosted.decide(by_node["confirm"], "reject").waiting_on == ["ask"]
    assert hosted.decide(by_node["ask"]).status == "finished"
    assert server.log("t") == ["yes", "no"]


def test_a_nodes_second_question_gets_an_approval_of_its_own(lab, hosted, server):
    hosted.configure(in_turn(lambda state: {"log": [interrupt("ok?"), interrupt("ok?")]}))
    hosted.start()
    hosted.decide()
    hosted.decide("t", "reject")
    assert server.log("t") == ["yes", "no"]


def test_a_camel_case_batch_is_answered_in_camel_case(lab, hosted, server):
    hosted.configure(lines='mask = ["card"]')
    hosted.start(CAMEL_CASE)
    first, second = lab.pending("t")
    lab.decide(first, edits={"amount": 3})
    hosted.decide(second)
    edited = {"name": "refund", "args": {"amount": 3, "card": "4111 1111"}}
    decisions = [{"type": "edit", "editedAction": edited}, {"type": "approve"}]
    assert server.log("t") == [{"decisions": decisions}]


def test_a_breakpoint_is_an_approval(lab, hosted, server):
    hosted.configure(in_turn(ask, interrupt_before=["ask"]))
    hosted.start()
    hosted.decide()
    assert (fates(lab), lab.approval("t").fields) == ([DELIVERED, PENDING], "ok?")


def test_a_finished_thread_takes_a_new_turn(lab, hosted, server):
    hosted.start()
    hosted.decide()
    hosted.rest(lab.start(thread_id="t", new_turn=True))
    hosted.decide("t", "reject")
    assert server.log("t") == ["yes", "no"]


def test_a_start_does_not_overrun_a_thread_that_the_server_has(lab, hosted, server):
    server.elsewhere("t")
    assert "another program used this thread" in hosted.start().error
    assert len(server.runs["t"]) == 1


def test_a_server_that_wants_uuids_is_reported_as_such(hosted, server):
    server.before = lambda request: 422 if request == "GET thread" else None
    assert "may need a UUID" in hosted.start().error
    assert problem() == ""


def test_a_question_answered_elsewhere_gets_no_resume(lab, hosted, server):
    hosted.start()
    server.elsewhere("t", resume={lab.approval("t").interrupt.key: "theirs"})
    assert hosted.decide().answered_elsewhere
    assert (fates(lab), server.log("t")) == ([("approved", "dropped")], ["theirs"])
    assert len(server.runs["t"]) == 2


def test_a_node_that_raises_is_named_and_can_be_retried(lab, hosted, server):
    banks = [ValueError("the bank is shut")]

    def pay(state):
        if banks:
            raise banks.pop()
        return {"log": ["paid"]}

    hosted.configure(in_turn(ask, pay))
    hosted.start()
    assert hosted.decide().error == "pay raised ValueError('the bank is shut')"
    assert fates(lab) == [DELIVERED]
    threads.retry("t", actor=lab.actor("admin"), reason="Open again")
    assert (hosted.rest().status, server.log("t")) == ("finished", ["yes", "paid"])


def test_a_refused_resume_fails_the_thread_until_an_admin_retries(lab, hosted, server):
    hosted.start()
    server.before = on_runs(400)
    assert "refused the run (400)" in hosted.decide().error
    assert fates(lab) == [("approved", "failed")]
    server.before = on_runs(None)
    threads.retry("t", actor=lab.actor("admin"), reason="Mended")
    assert (hosted.rest().status, server.log("t")) == ("finished", ["yes"])


def test_a_question_that_outlives_its_answer_is_not_answered_again(lab, hosted, server):
    hosted.configure(in_turn(ask))
    hosted.start()
    server.graph.invoke = lambda *args, **options: None
    assert "still asks under the same id" in hosted.decide().error
    assert len(server.runs["t"]) == 2


@pytest.fixture
def slow(hosted):
    """A graph whose second node runs until this is set."""
    gate = threading.Event()
    hosted.configure(in_turn(ask, lambda state: gate.wait(60) and {"log": ["paid"]}))
    yield gate
    gate.set()


def test_a_long_run_gives_up_its_slot_and_is_followed(lab, hosted, server, slow):
    hosted.start()
    lab.decide("t")
    try_again(lab)
    assert (lab.thread("t").status, fates(lab)) == ("running", [QUEUED])
    slow.set()
    assert (hosted.rest().status, fates(lab), len(server.runs["t"])) == ("finished", [DELIVERED], 2)


def test_a_run_past_the_time_limit_fails_and_recovers_when_it_ends(lab, hosted, server, slow):
    hosted.start()
    lab.decide("t")
    Thread.objects.update(changed_at=timezone.now() - timedelta(hours=1))
    assert "not ended the run within 30 minutes" in hosted.rest().error
    slow.set()
    eventually(lambda: server.threads["t"]["status"] == "idle")
    hosted.discover()
    assert (lab.thread("t").status, fates(lab)) == ("finished", [DELIVERED])


# Outages


@pytest.mark.parametrize("arrives", [True, False])
@pytest.mark.parametrize("step", ["start", "resume"])
def test_after_a_time_out_a_run_is_asked_for_again_only_if_it_never_arrived(
    lab, hosted, server, step, arrives
):
    if step == "resume":
        hosted.start()
    http, gate = lab.runtimes["main"].server.sdk.http.client, threading.Event()

    def stall(request):
        if request == "POST runs":
            gate.wait(60)
            return 500
        return None

    def be_impatient(request):
        if request.method == "POST" and request.url.path.endswith("/runs"):
            request.extensions["timeout"]["read"] = 0.2

    http.event_hooks = {"request": [be_impatient]}
    setattr(server, "after" if arrives else "before", stall)
    before = timezone.now()
    lab.decide("t") if step == "resume" else lab.start(thread_id="t")
    assert "did not answer" in problem()
    assert lab.thread("t").due_at >= before + server_api.SETTLING
    eventually(lambda: len(server.runs["t"]) == arrives + (step == "resume"))

    server.before = server.after = on_runs(None)
    http.event_hooks = {}
    gate.set()
    hosted.rest()

    expected = (2, [DELIVERED]) if step == "resume" else (1, [PENDING])
    assert (len(server.runs["t"]), fates(lab)) == expected


def test_an_answer_by_another_client_is_not_taken_for_our_lost_one(lab, hosted, server):
    hosted.start()
    server.before = on_runs(504)
    key = lab.decide("t").interrupt.key
    server.elsewhere("t", resume={key: "theirs"})
    assert hosted.rest().answered_elsewhere
    assert fates(lab) == [("approved", "dropped")]


@pytest.mark.parametrize("sent", [True, False])
def test_a_worker_that_died_around_its_request_needs_no_admin(lab, hosted, server, sent):
    hosted.start()
    lab.decide("t", work=False)
    runtime, thread = lab.runtimes["main"], lab.thread("t")
    change, step = progress.advance(changes.read("t"), seen := runtime.look(thread), may_run=True)
    if sent:
        runtime.perform(change.thread, step, seen)
    assert (hosted.rest().status, fates(lab), len(server.runs["t"])) == ("finished", [DELIVERED], 2)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (503, "answered 503"),
        (401, "refuses the API key"),
        (403, "refuses the API key"),
        (404, "answered 404"),
        (b"<html>Back soon</html>", "not that of an Agent Server"),
        (b"{}", "not that of an Agent Server"),
    ],
)
def test_an_outage_shows_and_decisions_wait_and_nothing_is_withdrawn(
    lab, hosted, server, answer, cause
):
    hosted.start()
    hosted.start(thread_id="other")
    server.before = lambda request: answer
    Thread.objects.update(due_at=timezone.now())
    lab.decide("t")
    assert cause in problem()
    with pytest.raises(Unavailable):
        hosted.poll.scan()
    assert (fates(lab), fates(lab, "other")) == ([QUEUED], [PENDING])

    server.before = on_runs(None)
    hosted.rest()
    assert (fates(lab), fates(lab, "other"), problem()) == ([DELIVERED], [PENDING], "")


def test_a_dead_server_is_not_asked_once_for_each_thread(lab, hosted, server, monkeypatch):
    for number in range(12):
        server.elsewhere(f"t{number}")
    hosted.poll.scan()
    server.before, server.requests = lambda request: 503, []
    monkeypatch.setattr(contact, "LONGEST_PAUSE", 8)
    monkeypatch.setattr(contact, "monotonic", lambda: 0)
    lab.work()
    assert len(server.requests) == contact.TOLERANCE


def test_the_session_speaks_before_each_request_so_that_it_keeps_its_lock(lab, hosted, server):
    thread = hosted.start()
    server.requests = []
    with CaptureQueriesContext(connection) as queries:
        lab.runtimes["main"].look(thread)
    assert [query["sql"] for query in queries].count("SELECT") == len(server.requests) == 4


def test_only_the_configured_key_is_sent(hosted, server, monkeypatch):
    monkeypatch.setenv("LANGSMITH_API_KEY", "for tracing")
    hosted.configure()
    hosted.discover()
    hosted.configure(lines=f'api_key_env = "AGENTS_KEY"\n{YES_OR_NO}')
    assert "AGENTS_KEY is not set" in problem()
    monkeypatch.setenv("AGENTS_KEY", "for this server")
    hosted.configure(lines=f'api_key_env = "AGENTS_KEY"\n{YES_OR_NO}')
    hosted.discover()
    assert server.keys == {None, "for this server"}
