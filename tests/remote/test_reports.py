"""What the program of a callback graph may report and withdraw."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone

from approvals.errors import Forbidden
from approvals.models import Approval, Thread
from approvals.services import deadlines, reports, threads
from tests.api.conftest import refusal
from tests.remote.conftest import apart, fates
from tests.support.lab import YES_OR_NO, ask, in_turn


def test_reporting_twice_opens_one_approval(lab, program):
    first = program.report({"amount": 4.2, "to": "cust_9"}, node="pay")
    second = program.report({"to": "cust_9", "amount": 4.2}, node="pay")

    assert (first.status_code, second.status_code) == (201, 200)
    assert first.json() == second.json()
    (item,) = first.json()["items"]
    assert (item["node"], item["fields"]["amount"], item["status"]) == ("pay", 4.2, "pending")
    assert (lab.thread("t").status, lab.thread("t").waiting_on) == ("paused", ["pay"])
    assert lab.events("t") == ["thread.discovered", "approval.created"]
    assert program.caller.get("/approvals").json()["items"] == [item]


def test_reports_at_the_same_moment_open_one_approval(lab, program):
    with ThreadPoolExecutor(4) as pool:
        statuses = sorted(pool.map(lambda _: apart(program.report).status_code, range(4)))
    assert (statuses, fates(lab)) == ([200, 200, 200, 201], [("pending", None)])


def test_another_payload_under_the_same_id_replaces_the_question(lab, program):
    program.report({"amount": 1})
    lab.decide("t", work=False)
    assert program.report({"amount": 1000}).status_code == 201
    lab.work()
    assert fates(lab) == [("approved", "dropped"), ("pending", None)]
    assert (program.bodies, lab.thread("t").status) == ([], "paused")


def test_a_withdrawn_question_takes_no_decision_and_leaves_the_others(lab, program):
    program.report(key="i")
    program.report(key="j")
    for _ in range(2):
        assert [one["status"] for one in program.withdraw("i").json()["items"]] == ["withdrawn"]
    assert lab.approval("t").interrupt.key == "j"

    lab.decide("t", work=False)
    program.withdraw("j")
    lab.work()

    assert fates(lab) == [("withdrawn", None), ("approved", "dropped")]
    assert (program.bodies, lab.thread("t").status) == ([], "finished")
    assert not lab.thread("t").answered_elsewhere
    assert program.withdraw("k").status_code == 404


def test_a_decision_that_was_sent_cannot_be_withdrawn(lab, program):
    program.report()
    lab.decide("t")
    assert refusal(program.withdraw())[0] == 409


def test_the_config_says_who_may_report(lab, program, api):
    assert api("reviewer").post("/approvals", REPORT).status_code == 403
    program.report()
    assert refusal(api("requester-2").post("/approvals", REPORT)) == (
        409,
        "The thread 't' is someone else's.",
    )
    program.configure(f'reporters = [" Requester-2 "]\n{YES_OR_NO}')
    assert "not among the reporters" in refusal(program.report())[1]
    assert program.withdraw().status_code == 403
    assert api("requester-2").post("/approvals", REPORT).status_code == 201


REPORT = {"graph": "main", "thread_id": "t", "interrupt_id": "other", "payload": None}


@pytest.mark.parametrize("voter", ["requester", "reviewer"])
def test_neither_the_reporter_nor_the_person_it_names_may_vote(lab, program, voter):
    user = lab.person("requester")
    user.roles = ["requester", "reviewer"]
    user.save()
    program.report(requested_by="Reviewer")
    with pytest.raises(Forbidden, match="You requested"):
        lab.decide("t", by=voter)
    assert program.report(key="j", requested_by="reviewer-2").status_code == 409


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"callback": "http://127.0.0.1/"}, "callback"),
        ({"graph": "other"}, "no graph 'other'"),
        ({"interrupt_id": ""}, "interrupt id is empty"),
        ({"interrupt_id": "a\tb"}, "interrupt id holds a control character"),
        ({"thread_id": "t" * 300}, "thread id is longer"),
        ({"node": "a\tb"}, "node holds"),
        ({"requested_by": "a\tb"}, "requested_by holds"),
        ({"response_schema": []}, "JSON object"),
    ],
)
def test_a_bad_report_is_refused_and_leaves_nothing(program, change, cause):
    status, detail = refusal(program.caller.post("/approvals", REPORT | change))
    assert (status, cause in detail, Thread.objects.count()) == (422, True, 0), detail


def test_a_thread_has_a_limit_of_open_questions(program, monkeypatch):
    monkeypatch.setattr(reports, "MOST_OPEN_QUESTIONS", 2)
    assert [program.report(key=key).status_code for key in "abca"] == [201, 201, 409, 200]


def test_a_local_graph_takes_no_report_and_keeps_its_threads(lab, program):
    table = f'[graphs.shop]\ncallback = "{program.url}"\nsecret_env = "SHOP_SECRET"'
    lab.configure(in_turn(ask), more=table)
    assert "has no callback" in refusal(program.report())[1]
    for thread_id in (lab.start(), lab.elsewhere({"value": 1})):
        assert "another graph" in refusal(program.report(graph="shop", thread_id=thread_id))[1]


def test_a_callback_graph_cannot_be_started_here(program):
    status, detail = refusal(program.caller.start())
    assert (status, "run by its own program" in detail) == (422, True)


def test_a_closed_thread_takes_no_report(lab, program):
    program.report()
    threads.close("t", actor=lab.actor("admin"), reason="Stale")
    assert program.report().status_code == 409


def test_a_rule_on_a_node_counts_where_the_report_names_none(lab, program):
    program.configure(f'{YES_OR_NO}[[graphs.main.rules]]\nnode = "pay"\ngroup = "finance"')
    for node in (None, "pay", "ship"):
        program.report(thread_id=str(node), node=node)
    groups = [lab.approval(name).needed[0].group for name in ("None", "pay", "ship")]
    assert groups == ["finance", "finance", ""]


def test_a_new_config_reaches_open_questions_and_so_does_a_deadline(lab, program):
    program.report()
    program.configure(f'deadline = "1h"\non_deadline = "reject"\n{YES_OR_NO}')
    lab.work()
    assert Approval.objects.exclude(deadline=None).update(deadline=timezone.now()) == 1
    deadlines.enforce()
    lab.work()
    assert program.resumes == [{"i": "no"}]
