import pytest

ASKS = """
import os
from pathlib import Path

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

with Path("imported-by").open("a") as record:
    print(os.getpid(), file=record)


def ask(state):
    return {"answer": interrupt({"amount": state["amount"]})}


graph = StateGraph(dict).add_node(ask).add_edge(START, "ask")
"""
CONFIG = """
[graphs.asks]
path = "asks.py:graph"
approve = "yes"
reject = "no"
"""


@pytest.fixture
def asking_site(make_site):
    """Makes a site with one graph, `asks`, which notes each process that imports it."""

    def make(config="", files=None, **options):
        return make_site(CONFIG + config, files={"asks.py": ASKS, **(files or {})}, **options)

    return make
