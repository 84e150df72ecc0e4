"""A masked value is nowhere in the dashboard's tables, and still reaches the graph."""

import json
from decimal import Decimal

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.types import interrupt

from approvals import config
from approvals.errors import ConfigError, Invalid
from approvals.masks import MASKED, Mask
from tests.graphs.agents import saying
from tests.support.dump import tables_holding
from tests.support.lab import YES_OR_NO, ask, in_turn

CARD, SPACED = "4929173650281947", "4929 1736 5028 1947"
MASK = 'mask = ["card", "name"]\n'


def leaks(*secrets):
    found = {secret: tables_holding(secret, ["reviewdash"]) for secret in (CARD, SPACED, *secrets)}
    return {secret: tables for secret, tables in found.items() if tables}


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ({"a": [{"Card": {"number": 1}}], "b": 2}, {"a": [{"Card": "#"}], "b": 2}),
        ({"cardNumber": "x", "discard": "x"}, {"cardNumber": "#", "discard": "x"}),
        ({"ssn": "x"}, {"ssn": "#"}),
        ({"card": CARD, "t": f"Use {SPACED}, or x{CARD}."}, {"card": "#", "t": "Use #, or x#."}),
        ({"card": SPACED, "copy": int(CARD)}, {"card": "#", "copy": "#"}),
        ({"card": CARD, "by": {CARD: 1}}, {"card": "#", "by": {"# (1)": 1}}),
        ({"card": "Zoë", "t": '"ZOË" "Zo\\u00eb"'}, {"card": "#", "t": '"#" "#"'}),
        (
            {"card": 420, "t": "420, not 420.50 or 1420"},
            {"card": "#", "t": "#, not 420.50 or 1420"},
        ),
        ({"card": 420, "amount": Decimal(420)}, {"card": "#", "amount": Decimal(420)}),
        (['{"card": "a\\"b", "ok": 1}'], ['{"card": #, "ok": 1}']),
        (['{\\"card\\": \\"a, b\\"}'], ['{\\"card\\": #}']),
        (
            ["{'card': {'pin': ['}', 7391]}, 'ok': 1}", "pin 7391"],
            ["{'card': #, 'ok': 1}", "pin #"],
        ),
        ([f"card={SPACED} amount=5", CARD], ["card=# amount=5", "#"]),
        (["Card number: declined", "It was declined"], ["Card number: #", "It was declined"]),
    ],
)
def test_a_field_is_hidden_by_its_name_and_wherever_its_value_is_quoted(given, shown):
    masked = Mask(["card", "card_number", "customer.ssn"], given)(given)
    assert repr(masked).replace(MASKED, "#") == repr(shown)


@pytest.mark.parametrize(
    "lines",
    [
        'approve = "$payload.Card"\neditable = ["Card"]',
        "[[graphs.g.rules]]\nwhen = { payment__card = 1 }",
    ],
)
def test_a_masked_field_cannot_be_edited_or_ruled_on(lines):
    with pytest.raises(ConfigError, match="is masked"):
        config.parse(f'[graphs.g]\npath = "a.py:g"\n{MASK}{lines}')


def test_neither_title_nor_state_nor_search_holds_it_and_the_reply_does(lab):
    lab.configure(lines=f'{MASK}approve = "$payload.card"')
    thread_id = lab.start({"question": f"Charge {SPACED}?", "card": CARD})
    assert lab.approval(thread_id).title == f"Charge {MASKED}?"
    assert leaks() == {}
    lab.decide(thread_id)
    assert lab.log(thread_id) == [CARD]
    assert leaks() == {}
    assert tables_holding(CARD, ["public"])


def test_a_value_that_only_the_payload_names_is_hidden_in_the_state_and_in_later_errors(lab):
    def confirm(state):
        return {"log": [interrupt({"card": state["value"]})]}

    def pay(state):
        raise ValueError(f"{state['value']} was declined")

    lab.configure(in_turn(confirm, pay), MASK + YES_OR_NO)
    thread_id = lab.start(CARD)
    assert leaks() == {}
    lab.decide(thread_id)
    assert lab.thread(thread_id).error == f"pay raised ValueError: {MASKED} was declined"
    assert leaks() == {}


def test_an_error_before_any_pause_hides_the_input(lab, caplog):
    def check(state):
        raise ValueError(f"bad number {state['value']['card']!r}")

    lab.configure(in_turn(check, ask), MASK + YES_OR_NO)
    assert MASKED in lab.thread(lab.start({"card": CARD})).error
    assert leaks() == {}
    assert CARD not in caplog.text


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_an_edited_tool_call_runs_with_the_real_value_that_nobody_saw(lab, mode):
    charged = []

    @tool
    def look_up():
        """Find the customer."""
        return json.dumps({"name": "Zq Holder", "card": "5105105105105100", "tier": "gold"})

    @tool
    def charge(card: str, amount: int):
        """Charge a card."""
        charged.append((card, amount))
        return f"Charged {card}."

    def call(text, name, **args):
        return AIMessage(text, tool_calls=[{"name": name, "args": args, "id": name}])

    script = [
        call("Looking.", "look_up"),
        call("Zq Holder has 5105-1051-0510-5100 on file.", "charge", card=CARD, amount=50),
        AIMessage(f"Done with {SPACED}."),
    ]
    review = {"allowed_decisions": ["approve", "edit", "reject"]}
    review["args_schema"] = charge.args_schema.model_json_schema()
    middleware = HumanInTheLoopMiddleware({"charge": review}, interrupt_mode=mode)
    agent = create_agent(
        Scripted(messages=iter(script)), [look_up, charge], middleware=[middleware]
    )
    lab.configure(agent, MASK)
    others = ("5105105105105100", "5105-1051", "Zq Holder")

    approval = lab.approval(lab.start(given=saying(f"Use my card {SPACED} please")))

    assert (approval.tool, approval.fields) == ("charge", {"card": MASKED, "amount": 50})
    assert "gold" in str(approval.interrupt.conversation)
    assert MASKED in approval.description
    assert leaks(*others) == {}
    with pytest.raises(Invalid, match="'card' cannot be edited"):
        lab.decide(approval, edits={"card": "1"})

    lab.decide(approval, edits={"amount": 40})

    assert charged == [(CARD, 40)]
    assert lab.thread(approval.thread_id).status == "finished"
    assert leaks(*others) == {}
