"""A refund that a person approves, perhaps for less, or rejects.

Start it with a thread id made from the business id, such as "refund-1042". A request that is
sent twice then meets the same thread, and the id serves as the payment's idempotency key.
"""

from decimal import Decimal
from typing import Literal, NotRequired, TypedDict

import ledger
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt


class Refund(TypedDict, total=False):
    customer: str
    amount: Decimal
    reason: str
    approved: bool
    note: str
    outcome: str


class Review(TypedDict):
    approved: bool
    note: str
    amount: NotRequired[Decimal]


def draft_refund(refund: Refund) -> Refund:
    """Work out here all that the reviewer will see. This node is not run again after the pause."""
    if not (customer := str(refund.get("customer") or "").strip()):
        raise ValueError("a refund needs a customer")
    amount = ledger.money(refund.get("amount"))
    return {"customer": customer, "amount": amount, "reason": refund.get("reason", "")}


def request_approval(refund: Refund) -> Refund:
    """This node runs again from its top when the answer comes, so it does nothing but ask."""
    review: Review = interrupt(
        {
            "action": "refund",
            "customer": refund["customer"],
            "amount": refund["amount"],
            "reason": refund["reason"],
        }
    )
    if review["approved"] is not True:  # "false" and "reject" are truthy too.
        return {"approved": False, "note": review["note"]}
    amount = ledger.money(review.get("amount", refund["amount"]))
    return {"approved": True, "note": review["note"], "amount": amount}


def after_review(refund: Refund) -> Literal["issue_refund", "notify_rejection"]:
    return "issue_refund" if refund["approved"] else "notify_rejection"


def issue_refund(refund: Refund, config: RunnableConfig) -> Refund:
    key = config["configurable"]["thread_id"]
    return {"outcome": ledger.pay(key, refund["customer"], refund["amount"])}


def notify_rejection(refund: Refund, config: RunnableConfig) -> Refund:
    key = f"{config['configurable']['thread_id']}/rejection"
    return {"outcome": ledger.record(key, f"Told {refund['customer']} that it was declined.")}


builder = StateGraph(Refund)
builder.add_node(draft_refund)
builder.add_node(request_approval)
builder.add_node(issue_refund)
builder.add_node(notify_rejection)
builder.add_edge(START, "draft_refund")
builder.add_edge("draft_refund", "request_approval")
builder.add_conditional_edges("request_approval", after_review)
builder.add_edge("issue_refund", END)
builder.add_edge("notify_rejection", END)

# Whoever runs the graph brings the checkpointer.
graph = builder.compile()
