"""JSON has one type of number, so an amount of 420 may be money."""

import pytest

from approvals.errors import Invalid
from approvals.forms.decision import DecisionForm
from tests.graphs.agents import agent, saying
from tests.support.lab import REFUND_REPLIES


def typed(approval, name, text):
    return DecisionForm(approval, {"action": "approve", f"edit.{name}": text}).vote()["edits"]


def tool_call(args, schema):
    review = {"action_name": "pay", "allowed_decisions": ["edit", "reject"], "args_schema": schema}
    return {"action_requests": [{"name": "pay", "args": args}], "review_configs": [review]}


@pytest.mark.parametrize(("text", "amount"), [("399.50", 399.5), ("3", 3), ("3.00", 3)])
def test_a_whole_number_that_came_as_json_takes_a_fraction(lab, program, text, amount):
    program.configure(REFUND_REPLIES)
    program.report({"amount": 420})
    lab.decide("t", edits=typed(lab.approval("t"), "amount", text))
    assert repr(program.resumes[0]["i"]["amount"]) == repr(amount)


def test_an_int_of_a_local_graph_stays_an_int(lab):
    lab.configure(lines=REFUND_REPLIES)
    with pytest.raises(Invalid, match="amount must be a whole number"):
        typed(lab.ask_about({"amount": 420}), "amount", "399.50")


def test_a_tools_schema_says_which_numbers_take_a_fraction(lab):
    price = {"anyOf": [{"type": "number"}, {"type": "null"}]}
    line = {"properties": {"price": price, "count": {"type": "integer"}}}
    schema = {"$defs": {"Line": line}, "properties": {"lines": {"items": {"$ref": "#/$defs/Line"}}}}
    lab.configure()
    approval = lab.ask_about(tool_call({"lines": [{"price": 4, "count": 1}]}, schema))
    with pytest.raises(Invalid, match="count must be a whole number"):
        typed(approval, "lines", '[{"price": 4, "count": 1.5}]')
    edits = typed(approval, "lines", '[{"price": 3.5, "count": 2}]')
    assert repr(edits["lines"]) == "[{'price': 3.5, 'count': 2}]"


def test_a_call_that_is_reviewed_on_its_own_follows_its_tools_signature(lab):
    def asked(amounts):
        lab.configure(agent([], "per_call", amounts=amounts), lines="")
        return lab.approval(lab.start(given=saying("5")))

    assert typed(asked(float), "amount", "4.50") == {"amount": 4.5}
    with pytest.raises(Invalid, match="amount must be a whole number"):
        typed(asked(int), "amount", "4.50")
