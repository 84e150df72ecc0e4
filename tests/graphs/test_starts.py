"""A new thread's start, which takes for granted that there is no checkpoint to load."""

import time

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from approvals.runtime.run import RunSaver
from approvals.services import runs, threads
from tests.support.lab import State, ask, in_turn


def note(state):
    return {"log": ["noted"]}


async def ask_async(state):
    return ask(state)


@task
def draft():
    return "ok?"


@entrypoint()
def functional(given):
    return interrupt(draft().result())


SHAPES = {
    "subgraph": in_turn(in_turn(ask)),
    "subgraph with memory": in_turn(in_turn(ask, checkpointer=True)),
    "async": in_turn(in_turn(ask_async)),
    "entrypoint": functional,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_start_pauses_and_goes_on(lab, shape):
    lab.configure(SHAPES[shape])
    thread_id = lab.start()
    assert lab.decide(thread_id).delivery == "delivered"
    assert lab.thread(thread_id).status == "finished"


@pytest.mark.parametrize("finished", [False, True])
def test_a_run_does_not_start_on_a_thread_that_another_program_has_used_since(lab, finished):
    lab.configure()
    runs.start("main", "t-1", {"value": "ours?"}, actor=lab.actor("requester"))
    lab.elsewhere({"value": "theirs?"}, "t-1")
    if finished:
        lab.elsewhere(Command(resume="theirs"), "t-1")
    theirs = list(lab.saver.list({"configurable": {"thread_id": "t-1"}}))
    lab.work()
    thread = lab.thread("t-1")
    assert (thread.status, thread.input) == ("failed", None)
    assert thread.error.startswith("The run did not start: another program used this thread")
    assert len(lab.pending("t-1")) == (0 if finished else 1)
    threads.retry("t-1", actor=lab.actor("admin"), reason="Theirs may stand.")
    lab.work()
    assert lab.thread("t-1").status == ("finished" if finished else "paused")
    assert list(lab.saver.list({"configurable": {"thread_id": "t-1"}})) == theirs


@pytest.mark.parametrize("call", ['call = "invoke"', 'call = "ainvoke"'])
def test_a_start_does_not_take_other_threads_for_empty(lab, monkeypatch, call):
    """The first router may run before anything is saved."""
    seen, put = [], RunSaver.put

    def route(state, config):
        saver = config["configurable"]["__pregel_checkpointer"]
        seen.append(saver.get_tuple({"configurable": {"thread_id": "earlier"}}))
        return "ask"

    def slow_put(*args, **kwargs):
        time.sleep(0.2)
        return put(*args, **kwargs)

    lab.elsewhere({}, "earlier", graph=in_turn(note))
    routed = StateGraph(State).add_node(ask).add_conditional_edges(START, route)
    lab.configure(routed.compile(), call)
    monkeypatch.setattr(RunSaver, "put", slow_put)
    lab.start()
    assert seen[0].checkpoint["channel_values"]["log"] == ["noted"]
