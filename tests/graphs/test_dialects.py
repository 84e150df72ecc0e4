"""Each dialect is recognised, offers only what it allows, and is answered in its own shape."""

from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from langgraph.types import interrupt
from pydantic import BaseModel, Field

from approvals.errors import Invalid
from tests.graphs.agents import agent, saying
from tests.support.lab import REFUND_REPLIES, YES_OR_NO, ask, in_turn

either_mode = pytest.mark.parametrize("mode", ["batched", "per_call"])


def tool_results(lab, thread_id):
    return [(m.status, m.text) for m in lab.state(thread_id)["messages"] if m.type == "tool"]


@either_mode
@pytest.mark.parametrize(
    ("action", "options", "transfers", "status", "text"),
    [
        ("approve", {}, [5], "success", "moved"),
        ("approve", {"edits": {"amount": 3}}, [3], "success", "moved"),
        ("reject", {"note": "Too much."}, [], "error", "Too much."),
        ("respond", {"value": "Paid by hand."}, [], "success", "Paid by hand."),
    ],
)
def test_each_decision_on_a_tool_call_has_its_effect(
    lab, mode, action, options, transfers, status, text
):
    ran = []
    lab.configure(agent(ran, mode), lines="")
    thread_id = lab.start(given=saying("5"))
    approval = lab.approval(thread_id)
    assert (approval.tool, approval.fields) == ("transfer", {"amount": 5, "to": "acct_1"})
    assert approval.actions == ["approve", "reject", "respond"]

    lab.decide(approval, action, **options)

    assert repr(ran) == repr(transfers)
    ((got_status, got_text),) = tool_results(lab, thread_id)
    assert got_status == status
    assert text in got_text
    assert lab.thread(thread_id).status == "finished"


def test_a_batch_resumes_once_all_of_its_calls_are_decided(lab):
    ran = []
    lab.configure(agent(ran), lines="")
    thread_id = lab.start(given=saying("5 6 7"))
    five, six, seven = lab.pending(thread_id)
    assert lab.decide(seven, edits={"amount": 1}).delivery == "queued"
    lab.decide(five, "reject")
    assert (ran, lab.thread(thread_id).status) == ([], "paused")
    lab.decide(six)
    assert sorted(ran) == [1, 6]


def test_calls_that_pause_one_by_one_run_as_each_is_decided(lab):
    ran = []
    lab.configure(agent(ran, "per_call"), lines="")
    thread_id = lab.start(given=saying("5 6"))
    six = next(one for one in lab.pending(thread_id) if one.fields["amount"] == 6)
    lab.decide(six)
    assert (ran, lab.approval(thread_id).fields["amount"]) == ([6], 5)


@either_mode
@pytest.mark.parametrize("allowed", [["approve"], ["approve", "reject"]])
def test_only_the_allowed_decisions_are_offered(lab, mode, allowed):
    lab.configure(agent([], mode, {"allowed_decisions": allowed}), lines=YES_OR_NO)
    approval = lab.approval(lab.start(given=saying("5")))
    assert (approval.actions, approval.editable) == (allowed, [])
    with pytest.raises(Invalid, match="not offered"):
        lab.decide(approval, "respond", value="x")
    with pytest.raises(Invalid, match="cannot be edited"):
        lab.decide(approval, edits={"amount": 1})


@either_mode
@pytest.mark.parametrize("edits", [{"name": "wipe"}, {"amount": "3"}, {"amount": 2.5}, {"to": 7}])
def test_an_edit_neither_switches_the_tool_nor_changes_a_type(lab, mode, edits):
    lab.configure(agent([], mode), lines="")
    thread_id = lab.start(given=saying("5"))
    with pytest.raises(Invalid):
        lab.decide(thread_id, edits=edits)
    assert lab.approval(thread_id).version == 1


@either_mode
def test_a_tool_call_keeps_the_conversation_that_led_to_it(lab, mode):
    lab.configure(agent([], mode), lines="")
    conversation = lab.approval(lab.start(given=saying("5"))).interrupt.conversation
    assert [(one["role"], one["content"]) for one in conversation] == [
        ("human", "5"),
        ("ai", "On it."),
    ]


def test_javascripts_batch_is_answered_in_its_own_spelling(lab):
    lab.configure(lines="")
    approval = lab.ask_about(
        {
            "actionRequests": [{"name": "pay", "args": {"amount": 5}}],
            "reviewConfigs": [{"actionName": "pay", "allowedDecisions": ["approve", "edit"]}],
        }
    )
    lab.decide(approval, edits={"amount": 4})
    edited = {"type": "edit", "editedAction": {"name": "pay", "args": {"amount": 4}}}
    assert lab.log(approval.thread_id) == [{"decisions": [edited]}]


def inbox_request(*allowed):
    flags = {f"allow_{name}": name in allowed for name in ("accept", "ignore", "respond", "edit")}
    return {"action_request": {"action": "pay", "args": {"amount": 5}}, "config": flags}


@pytest.mark.parametrize(
    ("action", "options", "reply"),
    [
        ("approve", {}, {"type": "accept", "args": None}),
        ("reject", {}, {"type": "ignore", "args": None}),
        ("respond", {"value": "Later."}, {"type": "response", "args": "Later."}),
        (
            "approve",
            {"edits": {"amount": 1}},
            {"type": "edit", "args": {"action": "pay", "args": {"amount": 1}}},
        ),
    ],
)
def test_agent_inbox_gets_a_list_of_responses(lab, action, options, reply):
    lab.configure(lines="")
    approval = lab.ask_about([inbox_request("accept", "ignore", "respond", "edit")])
    lab.decide(approval, action, **options)
    assert lab.log(approval.thread_id) == [[reply]]


def test_agent_inbox_flags_are_enforced(lab):
    lab.configure()
    approval = lab.ask_about([inbox_request("ignore", "respond")])
    assert (approval.actions, approval.editable) == (["reject", "respond"], [])


class Verdict(BaseModel):
    verdict: Literal["ship", "hold"]
    count: int = Field(ge=1)
    until: date | None = None


@pytest.mark.parametrize("schema", [Verdict, Verdict.model_json_schema()], ids=["type", "dict"])
def test_a_response_schema_is_enforced_before_the_reply_is_accepted(lab, schema):
    lab.configure(
        in_turn(lambda state: {"log": [dict(interrupt("Ship?", response_schema=schema))]})
    )
    thread_id = lab.start()
    assert lab.approval(thread_id).actions == ["respond"]  # The config's "yes" does not fit.
    good = {"verdict": "ship", "count": 2, "until": None}
    for flaw in ({"verdict": "maybe"}, {"count": 0}, {"count": "2"}, {"until": "soon"}):
        with pytest.raises(Invalid, match=next(iter(flaw))):
            lab.decide(thread_id, "respond", value=good | flaw)
    assert lab.decide(thread_id, "respond", value=good).status == "answered"
    assert lab.log(thread_id) == [good]


def test_a_schema_fetches_nothing(lab):
    schema = {"$ref": "file:///schema.json"}
    lab.configure(in_turn(lambda state: interrupt("?", response_schema=schema)), lines="")
    with pytest.raises(Invalid, match="cannot be checked"):
        lab.decide(lab.start(), "respond", value=1)


@pytest.mark.parametrize("value", [False, None, "", 0, {}, []])
def test_with_nothing_configured_the_only_action_is_respond_and_any_value_arrives(lab, value):
    lab.configure(lines="")
    thread_id = lab.start()
    assert lab.approval(thread_id).actions == ["respond"]
    with pytest.raises(Invalid, match="not offered"):
        lab.decide(thread_id, "reject")
    with pytest.raises(Invalid, match="give a value"):
        lab.decide(thread_id, "respond")
    lab.decide(thread_id, "respond", value=value)
    assert repr(lab.log(thread_id)) == repr([value])


@pytest.mark.parametrize("value", ["a\0b", float("nan"), float("inf"), {"k\0": 1}, 2**70, "\ud800"])
def test_a_value_that_would_break_the_checkpoint_is_refused(lab, value):
    lab.configure(lines="")
    with pytest.raises(Invalid, match="The value holds"):
        lab.decide(lab.start(), "respond", value=value)


def test_replies_added_to_the_config_reach_approvals_that_already_wait(lab):
    lab.configure(lines="")
    approval = lab.approval(lab.start())
    lab.configure(lines=YES_OR_NO)
    lab.work()
    assert lab.approval(approval.thread_id).id == approval.id
    lab.decide(approval)
    assert lab.log(approval.thread_id) == ["yes"]


def test_a_node_has_replies_of_its_own(lab):
    def confirm(state):
        return ask(state)

    override = '[graphs.main.nodes.confirm]\napprove = "$reviewer"\nreject = "no"'
    lab.configure(in_turn(ask, confirm), REFUND_REPLIES + override)
    approval = lab.ask_about({"amount": Decimal(3)})
    lab.decide(approval)
    assert lab.approval(approval.thread_id).editable == []
    lab.decide(approval.thread_id)
    assert lab.log(approval.thread_id)[1] == "reviewer"


def test_a_reply_that_needs_a_missing_field_is_not_offered(lab):
    lab.configure(lines=REFUND_REPLIES)
    approval = lab.ask_about({"total": 3})
    assert approval.actions == ["reject"]
    assert "no field 'amount'" in approval.description


def pay(state):
    return {"log": ["paid"]}


def draft(state):
    return {"log": ["drafted"]}


BREAKPOINTS = {
    "before": lambda: in_turn(draft, pay, interrupt_before=["pay"]),
    "after": lambda: in_turn(draft, pay, interrupt_after=["draft"]),
    "subgraph": lambda: in_turn(in_turn(draft, pay, interrupt_before=["pay"])),
}


@pytest.mark.parametrize("here", [True, False], ids=["started here", "found"])
@pytest.mark.parametrize("shape", BREAKPOINTS)
def test_a_breakpoint_is_continued_or_its_thread_closed(lab, shape, here):
    lab.configure(BREAKPOINTS[shape]())
    one, other = (lab.start() if here else lab.elsewhere({"value": 1}) for _ in range(2))
    lab.discover()
    assert (lab.approval(one).node, lab.approval(one).fields["log"]) == ("pay", ["drafted"])
    lab.decide(one)
    lab.decide(other, "reject")
    lab.discover()
    assert (lab.thread(one).status, lab.log(one)[-1]) == ("finished", "paid")
    assert lab.thread(other).status == "closed"
    assert "paid" not in lab.log(other)


def test_breakpoints_that_a_program_gives_at_each_run_are_named_in_the_config(lab):
    lab.configure(in_turn(draft, pay), 'interrupt_before = ["pay"]')
    assert lab.approval(lab.start()).node == "pay"


def test_an_argument_whose_name_is_no_text_is_shown_and_cannot_be_edited(lab):
    lab.configure()
    request = {"action": "seat", "args": {12: "window", "name": "a"}}
    approval = lab.ask_about({"action_request": request, "config": {"allow_edit": True}})
    assert (approval.fields, approval.editable) == ({"12": "window", "name": "a"}, ["name"])
