"""An order refund that pauses only where it matters: small amounts are paid at once.

Start it with a thread id made from the order's, such as "order-7731".
"""

from decimal import Decimal
from typing import Literal, TypedDict

import ledger
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

REVIEW_ABOVE = Decimal(100)


class Order(TypedDict, total=False):
    order_id: str
    amount: Decimal
    reason: str
    outcome: str


def assess(order: Order) -> Command[Literal["approval", "pay"]]:
    if not order.get("order_id"):
        raise ValueError("a refund needs an order_id")
    amount = ledger.money(order.get("amount"))
    return Command(update={"amount": amount}, goto="approval" if amount > REVIEW_ABOVE else "pay")


def approval(order: Order) -> Command[Literal["pay", "decline"]]:
    decision = interrupt(
        {
            "kind": "refund",
            "order_id": order["order_id"],
            "amount": order["amount"],
            "reason": order.get("reason", ""),
        }
    )
    if decision not in ("approve", "reject"):
        raise ValueError(f'expected "approve" or "reject", not {decision!r}')
    return Command(goto="pay" if decision == "approve" else "decline")


def pay(order: Order) -> Order:
    """Keyed by the order, so that it is refunded once however often this runs."""
    order_id = order["order_id"]
    return {"outcome": ledger.pay(f"order-{order_id}", f"order {order_id}", order["amount"])}


def decline(order: Order) -> Order:
    return {"outcome": f"Order {order['order_id']} was not refunded."}


builder = StateGraph(Order)
builder.add_node(assess)
builder.add_node(approval)
builder.add_node(pay)
builder.add_node(decline)
builder.add_edge(START, "assess")
builder.add_edge("pay", END)
builder.add_edge("decline", END)

graph = builder.compile()
