"""A real Agent Server, as a url graph."""

import os
import signal
import uuid
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from tests.support.aegra import Aegra
from tests.support.lab import REFUND_REPLIES
from tests.support.processes import eventually

HERE = Path(__file__).parent
KEY = "a key for the tests"
GRAPHS = {
    "refunds": "",
    "hurried": 'deadline = "2s"\non_deadline = "reject"',
    "nested": "",
    "gated": "",
}


@pytest.fixture(scope="module")
def aegra(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aegra")
    (folder / "key").write_text(KEY)
    (folder / "ledger").touch()
    with Aegra(
        folder,
        {name: f"{HERE}/graphs.py:{name}" for name in GRAPHS},
        cluster.new_database(migrated=False),
        env={"LEDGER": str(folder / "ledger"), "KEY_FILE": str(folder / "key")},
        auth={"path": f"{HERE}/auth.py:auth"},
    ) as server:
        yield server.start()


@pytest.fixture(scope="module")
def desk(aegra, make_desk):
    where = f'url = "{aegra.url}"\napi_key_env = "AGENTS_KEY"'
    tables = (f"[graphs.{name}]\n{where}{REFUND_REPLIES}{more}" for name, more in GRAPHS.items())
    return make_desk("\n".join(tables), env={"AGENTS_KEY": KEY})


@pytest.fixture
def client(aegra):
    with get_sync_client(url=aegra.url, api_key=KEY) as client:
        yield client


@pytest.fixture
def start(desk):
    """Start a run through reviewdash, and return its thread id."""

    def run(*amounts, graph="refunds", **more):
        thread_id = str(uuid.uuid4())
        given = {"order": thread_id, "amounts": amounts, **more}
        body = {"graph": graph, "thread_id": thread_id, "input": given}
        desk.shop.post("/runs", json=body).raise_for_status()
        return thread_id

    return run


@pytest.fixture
def paid(aegra):
    def amounts(order):
        lines = (aegra.folder / "ledger").read_text().splitlines()
        return sorted(int(line.split()[1]) for line in lines if line.startswith(order))

    return amounts


def pause_elsewhere(client, **config):
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "refunds", input={"order": thread_id, "amounts": [5]}, **config)
    return thread_id


def test_a_run_started_here_is_approved_with_an_edit(desk, start, paid):
    thread_id = start(42)
    desk.decide(*desk.pending(thread_id), edits={"amount": 40})
    assert desk.fates(thread_id) == [("approved", "delivered")]
    assert (desk.thread(thread_id)["status"], paid(thread_id)) == ("finished", [40])


def test_a_thread_paused_by_another_client_is_found_and_rejected(desk, client, paid):
    thread_id = pause_elsewhere(client, config={"metadata": {"requested_by": "shop"}})
    (approval,) = desk.pending(thread_id)
    assert desk.shop.get(f"/approvals/{approval['id']}").status_code == 200

    desk.decide(approval, "reject", note="Too old")

    assert client.threads.get_state(thread_id)["values"]["outcomes"] == ["declined: Too old"]
    assert (desk.thread(thread_id)["status"], paid(thread_id)) == ("finished", [])


@pytest.mark.parametrize("graph", ["refunds", "nested"])
def test_parallel_questions_each_get_their_own_answer(desk, start, paid, graph):
    thread_id = start(1, 2, 3, graph=graph)
    one, two, three = desk.pending(thread_id, 3)
    assert one["node"] == "refund"
    desk.decide(two)
    assert (desk.thread(thread_id)["status"], paid(thread_id)) == ("paused", [2])

    desk.decide(one, "reject", wait=0)
    desk.decide(three)

    desk.reaches(thread_id, "finished")
    assert paid(thread_id) == [2, 3]
    assert desk.fates(thread_id) == [("approved", "delivered")] * 2 + [("rejected", "delivered")]


def test_a_passed_deadline_declines_the_refund(desk, start, client):
    thread_id = start(42, graph="hurried")
    desk.reaches(thread_id, "finished")
    outcomes = client.threads.get_state(thread_id)["values"]["outcomes"]
    assert outcomes == ["declined: Auto-rejected after 2 seconds"]


def test_a_breakpoint_is_an_approval(desk, start, client):
    thread_id = start(graph="gated")
    desk.decide(*desk.pending(thread_id))
    assert client.threads.get_state(thread_id)["values"]["outcomes"] == ["shipped"]
    assert desk.thread(thread_id)["status"] == "finished"


def test_a_node_that_raises_is_named_and_an_admin_can_have_it_ask_again(desk, start, paid):
    thread_id = start(42)
    desk.decide(*desk.pending(thread_id), edits={"amount": -1})
    error = "refund raised ValueError('the bank takes no negative amount')"
    assert desk.thread(thread_id)["error"] == error

    intervene(desk, "retry", thread_id)
    desk.reaches(thread_id, "failed")
    assert desk.thread(thread_id)["error"] == error

    intervene(desk, "ask_again", thread_id)
    desk.decide(*desk.pending(thread_id))
    assert (desk.thread(thread_id)["status"], paid(thread_id)) == ("finished", [42])


def intervene(desk, action, thread_id):
    imports = "from approvals.services import actors, threads"
    call = f"threads.{action}({thread_id!r}, actor=actors.COMMAND_LINE, reason='A test')"
    desk.site.run("shell", "--no-imports", "--command", f"{imports}; {call}")


def test_a_question_that_another_client_answers_is_withdrawn(desk, client):
    thread_id = pause_elsewhere(client)
    desk.pending(thread_id)
    (asked,) = client.threads.get_state(thread_id)["interrupts"]
    resume = {asked["id"]: {"approved": False, "note": ""}}
    client.runs.wait(thread_id, "refunds", command={"resume": resume})
    desk.reaches(thread_id, "finished")
    assert desk.fates(thread_id) == [("withdrawn", "")]


def test_a_decision_on_a_deleted_thread_runs_nothing(desk, client, paid):
    pause_elsewhere(client)  # A server that shows no thread at all is not believed.
    thread_id = pause_elsewhere(client)
    (approval,) = desk.pending(thread_id)
    client.threads.delete(thread_id)
    desk.reviewer.post(f"/approvals/{approval['id']}/decision", json={"action": "approve"})
    desk.reaches(thread_id, "closed")
    assert paid(thread_id) == []


def test_a_run_outlives_reviewdash_and_is_not_sent_again(desk, start, client, paid):
    thread_id = start(42, seconds=4)
    desk.decide(*desk.pending(thread_id), wait=0)
    eventually(lambda: len(client.runs.list(thread_id)) == 2)
    desk.site.crash()
    desk.site.start()
    desk.reaches(thread_id, "finished")
    assert desk.fates(thread_id) == [("approved", "delivered")]
    assert (paid(thread_id), len(client.runs.list(thread_id))) == ([42], 2)


@pytest.mark.parametrize("trouble", ["did not answer", "refuses the API key"])
def test_an_outage_shows_and_holds_up_decisions_but_withdraws_nothing(
    aegra, desk, start, paid, trouble
):
    decided, undecided = start(1), start(2)
    (approval,), _ = desk.pending(decided), desk.pending(undecided)
    if trouble == "did not answer":
        aegra.crash()
    else:
        (aegra.folder / "key").write_text("another key")

    desk.decide(approval, wait=0)
    held = "SELECT 1 FROM approvals_interrupt WHERE thread_id = %s AND strpos(reason, %s) > 0"
    eventually(lambda: desk.site.sql(held, [decided, trouble]))
    assert trouble in desk.problem("refunds")
    assert desk.fates(decided) == [("approved", "queued")]

    (aegra.folder / "key").write_text(KEY)
    if trouble == "did not answer":
        aegra.start()

    desk.reaches(decided, "finished")
    assert (paid(decided), desk.problem("refunds")) == ([1], "")
    assert desk.fates(undecided) == [("pending", "")]


def test_more_threads_than_fit_a_page_are_all_found(desk, client):
    worker = desk.site.kill("worker", signal.SIGSTOP)
    waiting = [pause_elsewhere(client) for _ in range(25)]
    os.kill(worker, signal.SIGCONT)
    found = "SELECT count(*) FROM approvals_approval WHERE thread_id = ANY(%s)"
    eventually(lambda: desk.site.sql(found, [waiting]) == [(25,)], every=0.5)
