"""A new vendor, which finance and security review side by side and in either order."""

from decimal import Decimal
from typing import TypedDict

import ledger
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt


class Onboarding(TypedDict, total=False):
    vendor: str
    yearly_cost: Decimal
    data_shared: list[str]
    # One key for each branch, since two nodes of a step cannot write the same one.
    budget_approved: bool
    access_approved: bool
    outcome: str


def prepare(state: Onboarding) -> Onboarding:
    if not state.get("vendor"):
        raise ValueError("name the vendor")
    cost = ledger.money(state.get("yearly_cost"))
    return {"yearly_cost": cost, "data_shared": state.get("data_shared", [])}


def review_budget(state: Onboarding) -> Onboarding:
    question = {"vendor": state["vendor"], "amount": state["yearly_cost"], "currency": "USD"}
    return {"budget_approved": interrupt(question) is True}


def review_access(state: Onboarding) -> Onboarding:
    question = {"vendor": state["vendor"], "data_shared": state["data_shared"]}
    return {"access_approved": interrupt(question) is True}


def conclude(state: Onboarding) -> Onboarding:
    vendor = state["vendor"]
    if not (state["budget_approved"] and state["access_approved"]):
        return {"outcome": f"{vendor} was turned down."}
    return {"outcome": ledger.record(f"vendor-{vendor}", f"Opened an account for {vendor}.")}


builder = StateGraph(Onboarding)
builder.add_node(prepare)
builder.add_node(review_budget)
builder.add_node(review_access)
builder.add_node(conclude)
builder.add_edge(START, "prepare")
builder.add_edge("prepare", "review_budget")
builder.add_edge("prepare", "review_access")
builder.add_edge(["review_budget", "review_access"], "conclude")  # Waits for both.
builder.add_edge("conclude", END)

graph = builder.compile()
