"""Ways in which LangGraph lets an answer go astray. Each is prevented, or goes to a person."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from approvals.errors import Conflict, Invalid
from approvals.models import Approval
from approvals.runtime.local import LocalRuntime
from approvals.services import threads
from tests.graphs.agents import agent, saying
from tests.support.lab import YES_OR_NO, State, ask, in_turn, side_by_side


def pay(state):
    return {"log": ["paid"]}


def thrice(state):
    return {"log": [interrupt("ok?") for _ in range(3)]}


def as_admin(lab, action, thread_id):
    action(thread_id, actor=lab.actor("admin"), reason="Looked into it.")
    lab.work()
    return lab.thread(thread_id)


def test_code_before_a_question_runs_once_more_for_each_answer_and_no_oftener(lab):
    ran = []
    lab.configure(in_turn(lambda state: (ran.append("top"), interrupt("ok?"))[0]))
    thread_id = lab.start()
    lab.discover()
    lab.decide(thread_id)
    assert ran == ["top", "top"]


def test_a_first_question_that_was_answered_elsewhere_does_not_pass_our_answer_on(lab):
    lab.configure(in_turn(thrice))
    approval = lab.decide(lab.start(), work=False)
    lab.elsewhere(Command(resume={approval.interrupt.key: "theirs"}), approval.thread_id)
    lab.work()
    assert Approval.objects.get(id=approval.id).delivery == "dropped"
    lab.decide(approval.thread_id, "reject")
    lab.decide(approval.thread_id, "reject")
    assert lab.log(approval.thread_id) == ["theirs", "no", "no"]


@pytest.mark.parametrize("move", ["answer", "delete"])
def test_a_move_between_our_look_and_our_run_is_caught_too(lab, monkeypatch, move):
    lab.configure(in_turn(pay, thrice))
    approval = lab.decide(lab.start(), work=False)
    perform = LocalRuntime.perform

    def overtaken(*args):
        if move == "answer":
            lab.elsewhere(Command(resume={approval.interrupt.key: "theirs"}), approval.thread_id)
        else:
            lab.saver.delete_thread(approval.thread_id)
        return perform(*args)

    monkeypatch.setattr(LocalRuntime, "perform", overtaken)
    lab.work()
    assert Approval.objects.get(id=approval.id).delivery == "dropped"
    assert lab.log(approval.thread_id) == (["paid"] if move == "answer" else [])


@pytest.mark.parametrize("nested", [False, True])
def test_a_stored_bare_answer_blocks_the_thread_until_an_admin_asks_again(lab, nested):
    lab.configure(in_turn(in_turn(thrice) if nested else thrice))
    thread_id = lab.start()
    lab.elsewhere(Command(resume="bare"), thread_id)
    lab.discover()
    assert lab.approval(thread_id).actions == []
    assert "without an interrupt id" in lab.thread(thread_id).error
    with pytest.raises(Invalid, match="without an interrupt id"):
        lab.decide(thread_id)

    assert as_admin(lab, threads.ask_again, thread_id).error == ""
    for _ in range(3):
        lab.decide(thread_id, "reject")
    assert lab.log(thread_id) == ["no"] * 3


def test_a_subgraph_without_checkpoints_is_shown_and_sent_nothing(lab):
    lab.configure(in_turn(in_turn(ask, checkpointer=False), pay))
    approval = lab.approval(lab.start())
    assert approval.actions == []
    assert "checkpointer=False" in approval.interrupt.hazard


def test_one_that_lies_deeper_fails_the_thread_once_its_answer_goes_unread(lab):
    lab.configure(in_turn(in_turn(in_turn(ask, checkpointer=False)), pay))
    approval = lab.decide(lab.start())
    assert approval.delivery != "delivered"
    assert "did not read the answer" in lab.thread(approval.thread_id).error


def test_a_subgraph_at_a_breakpoint_does_not_reopen_its_answered_question(lab):
    lab.configure(in_turn(in_turn(ask, pay, interrupt_before=["pay"])))
    thread_id = lab.start()
    assert lab.decide(thread_id).delivery == "delivered"
    lab.discover()
    assert lab.approval(thread_id).interrupt.dialect == "breakpoint"
    lab.decide(thread_id)
    assert lab.log(thread_id) == ["yes", "paid"]


def test_a_question_beside_a_breakpoint_waits_for_it(lab):
    lab.configure(side_by_side(ask, in_turn(pay, interrupt_before=["pay"])))
    thread_id = lab.start(given={"log": []})
    stop, question = lab.pending(thread_id)
    with pytest.raises(Invalid, match="also continue the breakpoint"):
        lab.decide(question)
    lab.decide(stop)
    lab.decide(question)
    assert sorted(lab.log(thread_id)) == ["paid", "yes"]


def test_an_answer_that_jams_its_node_fails_the_thread_and_is_asked_again(lab):
    def gate(state):
        return {"log": [interrupt("ok?")["approved"]]}

    lab.configure(in_turn(gate))
    approval = lab.decide(lab.start())
    thread_id = approval.thread_id
    assert approval.delivery == "failed"
    assert lab.thread(thread_id).error.startswith("gate raised TypeError")
    assert as_admin(lab, threads.retry, thread_id).status == "failed"  # The answer is replayed.

    lab.configure(in_turn(gate), "approve = { approved = true }")
    assert as_admin(lab, threads.ask_again, thread_id).status == "paused"
    lab.decide(thread_id)
    assert lab.log(thread_id) == [True]


def test_a_payload_that_changes_before_delivery_is_asked_again(lab):
    prices = itertools.count(10)
    lab.configure(in_turn(lambda state: {"log": [interrupt({"price": next(prices)})]}))
    approval = lab.decide(lab.start(), work=False)
    lab.elsewhere(None, approval.thread_id)
    lab.work()
    assert Approval.objects.get(id=approval.id).delivery == "dropped"
    assert lab.approval(approval.thread_id).fields == {"price": 11}


def test_a_payload_computed_in_a_task_is_the_one_that_is_acted_on(lab):
    prices = itertools.count(10)

    @task
    def quote():
        return next(prices)

    def buy(state):
        price = quote().result()
        return {"log": [interrupt({"price": price}), price]}

    lab.configure(in_turn(buy))
    approval = lab.decide(lab.start())
    assert lab.log(approval.thread_id) == ["yes", approval.fields["price"]]


def test_a_router_that_raises_is_never_skipped_by_a_retry(lab):
    outages = [ConnectionError("down")]

    def route(state):
        if outages:
            raise outages.pop()
        return "pay"

    builder = StateGraph(State).add_node(ask).add_node(pay).add_edge(START, "ask")
    lab.configure(builder.add_conditional_edges("ask", route).compile())
    thread_id = lab.decide(lab.start()).thread_id
    assert "ConnectionError: down" in lab.thread(thread_id).error
    assert "skip its route" in as_admin(lab, threads.retry, thread_id).error
    as_admin(lab, threads.ask_again, thread_id)
    lab.decide(thread_id)
    assert lab.log(thread_id) == ["yes", "paid"]


def renamed(state):
    return ask(state)


def hidden(node):
    inner = {"graph": in_turn(node)}
    return in_turn(lambda state: inner["graph"].invoke(state), pay)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda node: in_turn(node, pay), "the node ask, which the graph no longer has"),
        (lambda node: in_turn(in_turn(node), pay), "the node ask, which the subgraph"),
        (hidden, "did not read the answer"),
    ],
    ids=["root", "subgraph", "subgraph that langgraph cannot see"],
)
def test_a_rejection_never_lets_the_graph_run_on_past_a_renamed_node(lab, build, cause):
    lab.configure(build(ask))
    approval = lab.decide(lab.start(), "reject", work=False)
    thread_id = approval.thread_id
    lab.configure(build(renamed))
    lab.work()
    assert cause in lab.thread(thread_id).error
    assert Approval.objects.get(id=approval.id).delivery == "failed"
    assert (as_admin(lab, threads.retry, thread_id).status, lab.log(thread_id)) == ("failed", [])

    lab.configure(build(ask))
    assert as_admin(lab, threads.retry, thread_id).status == "finished"
    assert lab.log(thread_id) == ["no", "paid"]


@pytest.fixture
def unsettled(lab):
    """A thread whose question is out while a sibling still runs in another program."""
    ran, release = [], threading.Event()

    def slow(state):
        ran.append("slow")
        release.wait(30)

    def begin(lines=YES_OR_NO):
        lab.configure(side_by_side(ask, slow), lines)
        running = pool.submit(lab.elsewhere, {"value": "ok?"}, "t-slow")
        while not (ran and Approval.objects.exists()):
            assert not running.done()
            lab.discover()
        return ran, lambda: (release.set(), running.result())

    with ThreadPoolExecutor() as pool:
        yield begin
        release.set()


def test_a_thread_is_not_resumed_under_a_step_that_still_runs_elsewhere(lab, unsettled):
    ran, let_it_settle = unsettled()
    assert lab.decide("t-slow").delivery == "queued"
    let_it_settle()
    lab.discover()
    assert (ran, lab.log("t-slow"), lab.thread("t-slow").status) == (["slow"], ["yes"], "finished")


def test_a_step_that_never_settles_goes_to_an_admin(lab, unsettled):
    ran, _ = unsettled(YES_OR_NO + 'time_limit = "1s"')
    lab.decide("t-slow")
    while lab.thread("t-slow").status == "running":
        lab.work()
    assert "began slow and has not finished within 1 second" in lab.thread("t-slow").error
    assert ran == ["slow"]


@pytest.mark.parametrize("names", [["read"], ["read", "wipe"]])
def test_a_plain_tool_node_is_answered_only_where_it_runs_one_call(lab, names):
    tools = [tool(name, description=name)(lambda: interrupt("may I?")) for name in names]
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
    lab.configure(builder.add_edge(START, "tools").compile())
    calls = [{"name": name, "args": {}, "id": name} for name in names]
    thread_id = lab.elsewhere({"messages": [AIMessage("", tool_calls=calls)]})
    lab.discover()
    approval = lab.approval(thread_id)
    assert ("plain ToolNode" in approval.interrupt.hazard) == (len(names) == 2)
    assert bool(approval.actions) == (len(names) == 1)


@pytest.mark.parametrize(("mode", "transfers"), [("batched", []), ("per_call", [5])])
def test_a_review_that_no_longer_asks_fails_the_thread(lab, mode, transfers):
    """Per call, the tool runs in the very node that asked, so only the author can prevent it."""
    ran, limits = [], [1]
    review = {
        "allowed_decisions": ["approve", "reject"],
        "when": lambda request: request.tool_call["args"]["amount"] > limits[-1],
    }
    lab.configure(agent(ran, mode, review), lines="")
    thread_id = lab.start(given=saying("5"))
    limits.append(100)
    assert lab.decide(thread_id, "reject").delivery == "failed"
    assert "did not read the answer" in lab.thread(thread_id).error
    assert ran == transfers


def test_a_value_that_breaks_the_checkpoint_after_the_node_fails_the_thread(lab):
    lab.configure(in_turn(lambda state: {"value": interrupt("ok?") + "\0"}))
    thread = lab.thread(lab.decide(lab.start()).thread_id)
    assert thread.status == "failed"
    assert "Unicode escape" in thread.error


def test_a_finished_thread_is_never_resumed(lab):
    lab.configure(in_turn(ask, pay))
    approval = lab.decide(lab.start())
    with pytest.raises(Conflict):
        as_admin(lab, threads.retry, approval.thread_id)
    lab.discover()
    assert lab.log(approval.thread_id) == ["yes", "paid"]


def test_an_async_run_names_the_node_that_asks_in_a_subgraph_that_langgraph_cannot_see(lab):
    inner = {"graph": in_turn(ask)}

    async def call(state):
        return await inner["graph"].ainvoke(state)

    lab.configure(in_turn(call))
    assert lab.approval(lab.start()).interrupt.path == ["call", "ask"]
