"""Wherever a question is asked, its answer reaches it and no other."""

import asyncio
import threading

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from tests.support.lab import YES_OR_NO, State, ask, in_turn, side_by_side


def twice(state):
    return {"log": [interrupt("same?"), interrupt("same?")]}


def second(state):
    return ask(state)


async def ask_async(state):
    await asyncio.sleep(0)
    return {"log": [interrupt("first?"), interrupt("second?")]}


def looping():
    builder = StateGraph(State).add_node(ask).add_edge(START, "ask")
    return builder.add_conditional_edges("ask", lambda s: END if s["log"][1:] else "ask").compile()


def called_from_a_node():
    inner = in_turn(ask, second)
    return in_turn(lambda state: inner.invoke(state))


def hidden_from_langgraph():
    inner = {"graph": in_turn(twice)}
    return in_turn(lambda state: inner["graph"].invoke(state))


def one_subgraph_called_twice():
    inner = in_turn(ask)
    return in_turn(lambda state: {"log": inner.invoke({})["log"] + inner.invoke({})["log"]})


def functional():
    @task
    def review():
        return interrupt("ok?")

    @entrypoint()
    def flow(given):
        return {"log": [review().result(), review().result()]}

    return flow


def entrypoint_in_a_node():
    flow = functional()
    return in_turn(lambda state: flow.invoke(state))


SHAPES = {
    "identical questions in one node": lambda: in_turn(twice),
    "async node": lambda: in_turn(ask_async),
    "loop": looping,
    "subgraph": lambda: in_turn(in_turn(ask, second)),
    "three subgraphs deep": lambda: in_turn(in_turn(in_turn(in_turn(twice)))),
    "subgraph with its own memory": lambda: in_turn(in_turn(twice, checkpointer=True)),
    "subgraph called from a node": called_from_a_node,
    "subgraph that langgraph cannot see": hidden_from_langgraph,
    "one subgraph called twice": one_subgraph_called_twice,
    "functional": functional,
    "entrypoint in a node": entrypoint_in_a_node,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_two_questions_in_a_row_get_their_own_answers(lab, shape):
    lab.configure(SHAPES[shape]())
    thread_id = lab.start()
    first = lab.decide(thread_id, "approve")
    assert (first.delivery, lab.thread(thread_id).status) == ("delivered", "paused")
    lab.discover()  # Looking again changes nothing.
    last = lab.decide(thread_id, "reject")
    thread = lab.thread(thread_id)
    assert (last.delivery, thread.status, thread.error) == ("delivered", "finished", "")
    assert thread.state["log"] == ["yes", "no"]
    assert thread.approvals.count() == 2


def tagged(name):
    def node(state):
        return {"log": [f"{name}: {interrupt(name)}"]}

    node.__name__ = name
    return node


def sent_out():
    builder = StateGraph(State).add_node("each", lambda name: tagged(name)({}))
    return builder.add_conditional_edges(
        START, lambda _: [Send("each", n) for n in "abc"]
    ).compile()


def tasks_of_an_entrypoint():
    review = task(lambda name: f"{name}: {interrupt(name)}", name="review")
    flow = entrypoint()(lambda given: {"log": [f.result() for f in list(map(review, "abc"))]})
    return in_turn(lambda state: flow.invoke(state))


PARALLEL = {
    "tasks of an entrypoint": tasks_of_an_entrypoint,
    "branches": lambda: side_by_side(*map(tagged, "abc")),
    "sends": sent_out,
    "inside a subgraph": lambda: in_turn(side_by_side(*map(tagged, "abc"))),
    "a subgraph each": lambda: side_by_side(*(in_turn(tagged(name)) for name in "abc")),
}


@pytest.mark.parametrize("at_once", [False, True], ids=["one at a time", "all queued"])
@pytest.mark.parametrize("shape", PARALLEL)
def test_parallel_questions_are_decided_in_any_order(lab, shape, at_once):
    lab.configure(PARALLEL[shape]())
    thread_id = lab.start(given={"log": []})
    asked = {approval.fields: approval for approval in lab.pending(thread_id)}
    for name, action in [("c", "approve"), ("a", "reject"), ("b", "approve")]:
        lab.decide(asked[name], action, work=not at_once)
    lab.work()
    assert sorted(lab.log(thread_id)) == ["a: no", "b: yes", "c: yes"]
    assert lab.thread(thread_id).status == "finished"
    assert [one.delivery for one in lab.thread(thread_id).approvals.all()] == ["delivered"] * 3


@pytest.mark.parametrize("called", [False, True], ids=["as a node", "called from a node"])
def test_a_subgraph_without_checkpoints_runs_as_it_does_elsewhere(lab, called):
    inner = in_turn(lambda state: {"value": "computed"}, checkpointer=False)
    lab.configure(in_turn((lambda state: inner.invoke(state)) if called else inner, ask))
    assert lab.approval(lab.start()).fields == "computed"


def test_a_question_in_a_subgraph_is_named_for_the_node_that_asks(lab):
    override = '[graphs.main.nodes.second]\napprove = "inner"'
    lab.configure(in_turn(in_turn(in_turn(second))), override)
    thread_id = lab.start()
    assert lab.thread(thread_id).waiting_on == ["second"]
    assert lab.approval(thread_id).interrupt.path == ["subgraph_0", "subgraph_0", "second"]
    lab.decide(thread_id)
    assert lab.log(thread_id) == ["inner"]


def hand_over(state):
    return Command(graph=Command.PARENT, goto="pay", update=tagged("agent")(state))


def handing_over(*siblings):
    builder = StateGraph(State).add_node("pay", lambda state: {"log": ["paid"]})
    builder.add_node("agent", in_turn(hand_over)).add_edge(START, "agent")
    for node in siblings:
        builder.add_node(node).add_edge(START, node.__name__)
    return builder.compile()


@pytest.mark.parametrize("call", ["invoke", "ainvoke"])
@pytest.mark.parametrize("nested", [False, True], ids=["to the root", "to a subgraph"])
@pytest.mark.parametrize("others", ["", "b"], ids=["alone", "beside a question"])
def test_a_node_that_asks_may_hand_over_to_its_parent_graph(lab, call, nested, others):
    graph = handing_over(*map(tagged, others))
    lab.configure(in_turn(graph) if nested else graph, f'{YES_OR_NO}call = "{call}"')
    thread_id = lab.start()
    asked = {approval.fields: approval for approval in lab.pending(thread_id)}
    for name in ("agent", *others):
        assert lab.decide(asked[name]).delivery == "delivered"
    assert lab.thread(thread_id).status == "finished"
    assert lab.log(thread_id) == ["agent: yes", *(f"{name}: yes" for name in others), "paid"]


@pytest.mark.parametrize("here", [True, False], ids=["here", "elsewhere"])
def test_a_finished_thread_takes_a_new_turn(lab, here):
    lab.configure()
    thread_id = lab.start("first?")
    lab.decide(thread_id)
    if here:
        lab.start("second?", thread_id=thread_id, new_turn=True)
    else:
        lab.elsewhere({"value": "second?"}, thread_id)
        lab.discover()
    assert lab.decide(thread_id, "reject").fields == "second?"
    assert lab.log(thread_id) == ["yes", "no"]


def test_all_tasks_of_a_wide_step_run_at_once(lab):
    together = threading.Barrier(50, timeout=30)
    builder = StateGraph(State).add_node("each", lambda _: {"log": [together.wait()]})
    builder.add_conditional_edges(START, lambda _: [Send("each", n) for n in range(50)])
    lab.configure(builder.compile())
    assert sorted(lab.log(lab.start())) == list(range(50))
