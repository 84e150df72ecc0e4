"""A deploy that takes something from under a waiting thread fails it, and only then."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send

from approvals.services import threads
from tests.support.lab import State, ask, in_turn


def prepare(state):
    return {"log": ["prepared"]}


def pay(state):
    return {"log": ["paid"]}


def beside_the_question(name, **options):
    builder = StateGraph(State).add_node(ask).add_node(prepare).add_node(name, pay, **options)
    return builder.add_edge(START, "prepare")


def by_an_edge(name):
    return beside_the_question(name).add_edge(START, "ask").add_edge("prepare", name)


def by_a_send(name):
    builder = beside_the_question(name).add_edge(START, "ask")
    return builder.add_conditional_edges("prepare", lambda state: Send(name, {}))


def by_a_join(name):
    return beside_the_question(name).add_edge(START, "ask").add_edge(["prepare", "ask"], name)


def by_a_join_begun_earlier(name, **options):
    builder = beside_the_question(name, **options).add_edge("prepare", "ask")
    return builder.add_edge(["prepare", "ask"], name)


def by_a_deferred_join(name):
    return by_a_join_begun_earlier(name, defer=True)


@pytest.mark.parametrize(
    "reached", [by_an_edge, by_a_send, by_a_join, by_a_join_begun_earlier, by_a_deferred_join]
)
def test_a_renamed_node_that_a_finished_one_leads_to_is_not_skipped(lab, reached):
    lab.configure(reached("pay").compile())
    thread_id = lab.start()
    lab.configure(reached("settle").compile())
    lab.decide(thread_id)
    assert lab.thread(thread_id).status == "failed"
    assert "pay, which the graph no longer has" in lab.thread(thread_id).error

    lab.configure(reached("pay").compile())
    threads.retry(thread_id, actor=lab.actor("admin"), reason="Rolled back.")
    lab.work()
    assert sorted(lab.log(thread_id)) == ["paid", "prepared", "yes"]


@pytest.mark.parametrize("options", [{}, {"defer": True}])
def test_a_join_that_the_thread_has_passed_may_be_renamed(lab, options):
    def asking_again(name):
        builder = by_a_join_begun_earlier(name, **options).add_node("confirm", ask)
        return builder.add_edge(name, "confirm").compile()

    lab.configure(asking_again("pay"))
    thread_id = lab.decide(lab.start()).thread_id
    lab.configure(asking_again("settle"))
    lab.decide(thread_id)
    assert lab.thread(thread_id).status == "finished"


class WithTodos(TypedDict, total=False):
    log: Annotated[list, operator.add]
    todos: list


def after_a_turn_with_todos(lab):
    lab.configure(StateGraph(WithTodos).add_node(ask).add_edge(START, "ask").compile())
    return lab.decide(lab.start(given={"todos": ["call back"]})).thread_id


def test_a_field_removed_between_two_turns_does_not_fail_the_next(lab):
    thread_id = after_a_turn_with_todos(lab)
    lab.configure(in_turn(ask))
    lab.elsewhere({"value": "again?"}, thread_id)
    lab.discover()
    lab.decide(thread_id, "reject")
    assert (lab.thread(thread_id).status, lab.log(thread_id)) == ("finished", ["yes", "no"])


def test_a_field_of_an_earlier_turn_that_is_removed_during_the_wait_fails_the_thread(lab):
    thread_id = after_a_turn_with_todos(lab)
    lab.elsewhere({"log": []}, thread_id)
    lab.discover()
    lab.configure(in_turn(ask))
    lab.decide(thread_id)
    assert "the field todos" in lab.thread(thread_id).error
    assert lab.log(thread_id) == ["yes"]


def test_a_thread_that_is_answered_twice_elsewhere_is_not_taken_for_a_renamed_one(lab):
    lab.configure()
    thread_id = lab.start()
    for _ in range(2):
        lab.elsewhere(Command(resume="yes"), thread_id)
    lab.discover()
    thread = lab.thread(thread_id)
    assert (thread.status, thread.answered_elsewhere) == ("finished", True)
    assert not lab.pending(thread_id)
