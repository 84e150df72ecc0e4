"""The graphs that Aegra serves. Each effect is a line in the file that LEDGER names."""

import asyncio
import operator
import os
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send, interrupt


class Order(TypedDict, total=False):
    order: str
    amounts: list[int]
    seconds: float  # That a payment takes.
    outcomes: Annotated[list[str], operator.add]


async def refund(item):
    reply = interrupt({"action": "refund", "order": item["order"], "amount": item["amount"]})
    if not reply["approved"]:
        return {"outcomes": [f"declined: {reply['note']}"]}
    if reply["amount"] < 0:
        raise ValueError("the bank takes no negative amount")
    await asyncio.sleep(item.get("seconds", 0))
    await asyncio.to_thread(_book, f"{item['order']} {reply['amount']}")
    return {"outcomes": [f"paid {reply['amount']}"]}


def _book(line):
    with open(os.environ["LEDGER"], "a") as ledger:  # noqa: PTH123
        ledger.write(f"{line}\n")


def _each_amount(order):
    return [Send("refund", {**order, "amount": amount}) for amount in order["amounts"]]


builder = StateGraph(Order)
builder.add_node(refund)
builder.add_conditional_edges(START, _each_amount, ["refund"])
builder.add_edge("refund", END)

refunds = builder.compile()
hurried = builder.compile()
nested = StateGraph(Order).add_node("desk", builder.compile()).add_edge(START, "desk").compile()
gated = (
    StateGraph(Order)
    .add_node("ship", lambda order: {"outcomes": ["shipped"]})
    .add_edge(START, "ship")
    .compile(interrupt_before=["ship"])
)
