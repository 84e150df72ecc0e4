"""Small graphs, each of which is large in one way."""

import time
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt


class State(TypedDict, total=False):
    payload: Any
    schema: Any
    steps: int


def ask(state):
    interrupt(state.get("payload"), response_schema=state.get("schema"))


def think(state):
    time.sleep(1)


def count_down(state):
    return {"steps": state["steps"] - 1}


def in_turn(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__)


plain = in_turn(ask)
waits_on_a_model = in_turn(ask, think)
stops = in_turn(count_down).compile(interrupt_before=["count_down"])

builder = StateGraph(State).add_node(count_down).add_node(ask).add_edge(START, "count_down")
builder.add_conditional_edges("count_down", lambda state: "count_down" if state["steps"] else "ask")
long = builder.add_edge("ask", END).compile().with_config(recursion_limit=100_000)
