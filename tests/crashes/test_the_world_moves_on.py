"""Other programs and deploys change a thread while people are deciding on it."""

from datetime import timedelta
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from approvals.errors import Conflict
from approvals.models import Approval
from approvals.services import threads, troubles
from approvals.snapshots import Cause
from tests.crashes.shapes import ask_a, ask_b, ask_both, effects, pay
from tests.support.lab import YES_OR_NO, ask, in_turn

SHAPES = {
    "two nodes": in_turn(ask_a, ask_b),
    "one node": in_turn(ask_both),
    "subgraph": in_turn(in_turn(ask_a, ask_b)),
    "one node in a subgraph": in_turn(in_turn(ask_both)),
}


def config_of(approval):
    return {"configurable": {"thread_id": approval.thread_id}}


def answer(lab, approval):
    lab.elsewhere(Command(resume={approval.interrupt.key: "theirs"}), approval.thread_id)


def answer_to_the_end(lab, approval):
    while asked := lab.theirs().get_state(config_of(approval)).interrupts:
        lab.elsewhere(Command(resume={asked[0].id: "theirs"}), approval.thread_id)


def restart(lab, approval):
    lab.elsewhere({"value": "anew"}, approval.thread_id)


def update(lab, approval):
    lab.theirs().update_state(config_of(approval), {"value": "changed"})


def update_and_run(lab, approval):
    update(lab, approval)
    lab.elsewhere(None, approval.thread_id)


def delete(lab, approval):
    lab.saver.delete_thread(approval.thread_id)


# How each move is explained, the thread's status after it, and how many questions are then open.
MOVES = {
    answer: (Cause.ANSWERED, "paused", 1),
    answer_to_the_end: (Cause.ANSWERED, "finished", 0),
    restart: (Cause.RESTARTED, "paused", 1),
    update: (Cause.UPDATED, "failed", 0),
    update_and_run: (Cause.UPDATED, "paused", 1),
    delete: (Cause.DELETED, "closed", 0),
}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(troubles, "RUN_AFTER_UPDATE", timedelta())


def assert_moved_on(lab, approval, move):
    cause, status, asked = MOVES[move]
    thread = lab.thread(approval.thread_id)
    assert (thread.status, len(lab.pending(thread.id))) == (status, asked)
    assert thread.answered_elsewhere == (cause is Cause.ANSWERED)
    assert "yes" not in repr(lab.log(thread.id))


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_pending_approval_is_withdrawn_with_the_reason(lab, shape, move):
    lab.configure(SHAPES[shape])
    approval = lab.approval(lab.start())
    move(lab, approval)
    lab.discover()
    with pytest.raises(Conflict, match=f"This was withdrawn. {MOVES[move][0].value}"):
        lab.decide(approval)
    assert_moved_on(lab, approval, move)


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_queued_decision_is_dropped_and_reaches_no_other_question(lab, shape, move):
    lab.configure(SHAPES[shape])
    approval = lab.decide(lab.start(), work=False)
    move(lab, approval)
    lab.work()
    approval = Approval.objects.get(id=approval.id)
    assert (approval.status, approval.delivery) == ("approved", "dropped")
    assert approval.interrupt.reason == MOVES[move][0].value
    assert approval.events.filter(type="decision.dropped").count() == 1
    assert_moved_on(lab, approval, move)


@pytest.mark.parametrize("move", [answer, answer_to_the_end, restart, delete])
def test_a_decision_that_a_crash_left_in_doubt_is_never_called_delivered(lab, mishaps, move):
    lab.configure(SHAPES["two nodes"])
    approval = lab.decide(lab.start(), work=False)
    mishaps.die(1)
    lab.work()
    assert lab.thread(approval.thread_id).status == "failed"
    move(lab, approval)
    lab.discover()
    assert Approval.objects.get(id=approval.id).delivery == "failed"
    assert_moved_on(lab, approval, move)


def test_a_decision_that_a_deploy_held_back_is_dropped_like_any_other(lab, mishaps):
    lab.configure(SHAPES["two nodes"])
    approval = lab.decide(lab.start(), work=False)
    mishaps.drain(0)
    assert Approval.objects.get(id=approval.id).delivery == "queued"
    answer(lab, approval)
    lab.work()
    assert Approval.objects.get(id=approval.id).delivery == "dropped"
    assert_moved_on(lab, approval, answer)


def test_a_run_that_a_deploy_put_down_is_left_to_the_program_that_took_it_up(lab, mishaps):
    lab.configure(in_turn(ask_a, pay))
    approval = lab.decide(lab.start(), work=False)
    mishaps.drain(1)
    assert lab.thread(approval.thread_id).order == "continue"
    lab.theirs().update_state(config_of(approval), {"value": "changed"})
    lab.work()
    assert "Another program changed the state" in lab.thread(approval.thread_id).error
    assert effects == []


def test_a_probe_by_another_program_withdraws_nothing(lab):
    lab.configure()
    approval = lab.approval(lab.start())
    lab.elsewhere(None, approval.thread_id)
    lab.discover()
    assert lab.decide(approval).delivery == "delivered"


def renamed(state):
    return ask(state)


def with_state(schema):
    def ask(state):
        interrupt("ok?")

    return StateGraph(schema).add_sequence([ask, pay]).add_edge(START, "ask").compile()


class Before(TypedDict):
    value: str


class Renamed(TypedDict):
    amount: str


class Retyped(BaseModel):
    value: int


class Widened(BaseModel):
    value: str
    currency: str


DEPLOYS = {
    "the node": (in_turn(ask, pay), in_turn(renamed, pay), "node ask"),
    "a subgraph's node": (in_turn(in_turn(ask), pay), in_turn(in_turn(renamed), pay), "node ask"),
    "the subgraph": (in_turn(in_turn(ask), pay), in_turn(pay, in_turn(ask)), "node subgraph_0"),
    "a field's name": (with_state(Before), with_state(Renamed), "field value"),
    "a field's type": (with_state(Before), with_state(Retyped), "value"),
    "a new required field": (with_state(Before), with_state(Widened), "currency"),
}


@pytest.mark.parametrize("decided_first", [False, True])
@pytest.mark.parametrize("changed", DEPLOYS)
def test_a_deploy_fails_the_thread_with_the_cause_and_a_rollback_mends_it(
    lab, admin, changed, decided_first
):
    before, after, cause = DEPLOYS[changed]
    effects.clear()
    lab.configure(before)
    approval = lab.approval(lab.start("text"))
    if decided_first:
        lab.decide(approval, work=False)
    lab.configure(after)
    lab.work()
    if not decided_first:
        lab.decide(approval)
    thread = lab.thread(approval.thread_id)
    assert (thread.status, effects) == ("failed", [])
    assert cause in thread.error
    assert Approval.objects.get(id=approval.id).delivery != "delivered"

    lab.configure(before, YES_OR_NO)
    admin(threads.retry, thread.id)
    assert (lab.thread(thread.id).status, effects) == ("finished", ["pay"])
    assert Approval.objects.get(id=approval.id).delivery == "delivered"
