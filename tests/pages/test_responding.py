from decimal import Decimal
from enum import StrEnum
from typing import Literal

import pytest
from langgraph.types import interrupt
from pydantic import BaseModel, Field

from approvals.errors import Invalid
from approvals.forms.response import ResponseForm
from tests.support.lab import in_turn


class Speed(StrEnum):
    SLOW = "slow"
    FAST = "fast"


class Address(BaseModel):
    city: str


class Shipping(BaseModel):
    insured: bool
    speed: Speed
    address: Address
    parcels: int = Field(le=5)
    price: Decimal
    floor: Literal[1, "1"] | None = None
    remark: str | None = None
    tags: list[str] = []


TYPED = {
    "value.insured": "false",
    "value.speed": '"fast"',
    "value.address.city": " Oslo ",
    "value.parcels": "3",
    "value.price": "12,50",
    "value.floor": '"1"',
    "value.remark": "",
    "value.tags": '["a"]',
}


def ship(state):
    return {"log": [interrupt("How?", response_schema=Shipping).model_dump(mode="json")]}


def test_a_form_is_built_from_a_schema_and_held_to_it(lab, visit):
    lab.configure(in_turn(ship), "")
    approval = lab.approval(lab.start())
    assert '<select id="value-2" name="value.speed">' in visit().get(approval).html
    refused = visit().press(approval, "respond", TYPED | {"value.parcels": "6"})
    assert (refused.status, refused.form["value.parcels"]) == (422, "6")
    assert "greater than the maximum of 5" in refused.text
    visit().press(approval, "respond", TYPED)
    lab.work()
    assert lab.log(approval.thread_id) == [
        {
            "insured": False,
            "speed": "fast",
            "address": {"city": "Oslo"},
            "parcels": 3,
            "price": "12.5",
            "floor": "1",
            "remark": None,
            "tags": ["a"],
        }
    ]


def test_yes_or_no_is_never_assumed():
    with pytest.raises(Invalid, match="Insured needs a value"):
        ResponseForm(Shipping.model_json_schema(), TYPED | {"value.insured": ""}).value()


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"$ref": "#/nowhere"},
        {"anyOf": [{"type": "object"}, {"type": "array"}]},
        {"properties": {"b": {}}, "required": ["a"]},
        {"properties": {str(n): {} for n in range(500)}},
    ],
)
def test_what_has_no_fitting_control_is_typed_as_json(schema):
    assert ResponseForm(schema, {"value": '{"a": 1}'}).value() == {"a": 1}


def test_a_schema_that_refers_to_itself_gives_a_small_form():
    members = {str(n): {"$ref": "#/$defs/node"} for n in range(300)}
    node = {"properties": members, "required": list(members)}
    form = ResponseForm({"$ref": "#/$defs/node", "$defs": {"node": node}}, {})
    assert [control.kind for control in form.controls] == ["json"]


@pytest.mark.parametrize(("chosen", "reply"), [("text", "false"), ("json", False)])
def test_without_a_schema_the_reviewer_says_text_or_json(lab, visit, chosen, reply):
    lab.configure(lines="")
    approval = lab.approval(lab.start())
    page = visit().press(approval, "respond", {"value": "false"})
    assert (page.status, page.actions, page.form["value"]) == (422, ["respond"], "false")
    assert '[graphs."main".nodes."ask"]' in page.text
    visit().press(approval, "respond", {"value": "false", "format": chosen})
    lab.work()
    assert lab.log(approval.thread_id) == [reply]
