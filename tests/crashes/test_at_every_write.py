"""A worker that dies, or is told to stop, before each single write of a thread's life."""

import itertools

import pytest

from approvals.services import runs, threads
from tests.crashes.shapes import REPLIES, SHAPES, effects

STAGES = ("start", "first answer", "second answer")


def queue(lab, thread_id, stage):
    """Each question is answered with its own name, so a stray answer shows in the log."""
    if stage == "start":
        runs.start("main", thread_id, {"value": 1}, actor=lab.actor("requester"))
    else:
        approval = lab.pending(thread_id)[0]
        note = approval.interrupt.payload if approval.interrupt.dialect != "breakpoint" else ""
        lab.decide(approval, note=note, work=False)


def lives(lab, mishap, recover):
    """Threads that meet the mishap at the same write of each stage, until none has so many."""
    for number in itertools.count():
        effects.clear()
        thread_id, struck = f"t-{number}", False
        for stage in STAGES:
            queue(lab, thread_id, stage)
            struck |= mishap(number)
            recover(thread_id)
        assert lab.thread(thread_id).status == "finished"
        yield thread_id
        if not struck:
            assert number > 4
            return


def assert_each_answer_reached_its_question(lab, thread_id):
    thread, events = lab.thread(thread_id), lab.events(thread_id)
    assert sorted(lab.log(thread_id)) == ["a=a", "b=b"]
    assert [one.delivery for one in thread.approvals.all()] == ["delivered"] * 2
    assert (events.count("decision.delivered"), events.count("thread.finished")) == (2, 1)
    assert set(effects) == {"prepare", "pay"}
    assert not thread.answered_elsewhere
    assert (thread.due_at, thread.attempts, thread.order, thread.input) == (None, 0, "", None)


@pytest.mark.parametrize("name", SHAPES)
def test_an_idempotent_graph_goes_on_unaided_wherever_its_worker_dies(lab, mishaps, admin, name):
    lab.configure(SHAPES[name].graph, REPLIES + "idempotent = true")

    def recover(thread_id):
        lab.work()
        if SHAPES[name].breakpoints and lab.thread(thread_id).status == "failed":
            assert "breakpoints does not go on unasked" in lab.thread(thread_id).error
            admin(threads.retry, thread_id)

    for thread_id in lives(lab, mishaps.die, recover):
        assert_each_answer_reached_its_question(lab, thread_id)


@pytest.mark.parametrize("name", SHAPES)
def test_any_other_graph_repeats_nothing_until_an_admin_retries(lab, mishaps, admin, name):
    lab.configure(SHAPES[name].graph, REPLIES)
    errors = []

    def recover(thread_id):
        before = set(effects)
        done = len(effects)
        lab.work()
        assert before.isdisjoint(effects[done:])
        if (thread := lab.thread(thread_id)).status == "failed":
            errors.append(thread.error)
            admin(threads.retry, thread_id)

    for thread_id in lives(lab, mishaps.die, recover):
        assert_each_answer_reached_its_question(lab, thread_id)
    assert errors
    assert all(error.startswith("The worker stopped") for error in errors)


@pytest.mark.parametrize("name", SHAPES)
def test_a_deploy_repeats_nothing_and_needs_no_admin_wherever_it_stops_a_run(lab, mishaps, name):
    lab.configure(SHAPES[name].graph, REPLIES)
    for thread_id in lives(lab, mishaps.drain, lambda _: lab.work()):
        assert_each_answer_reached_its_question(lab, thread_id)
        assert effects == ["prepare", "pay"]
