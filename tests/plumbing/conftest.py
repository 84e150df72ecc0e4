import pytest

ASKS = """
from pathlib import Path

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

Path("imported").touch()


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
    """Makes a site with one graph, `asks`, which leaves a file when it is imported."""

    def make(config="", files=None, **options):
        return make_site(CONFIG + config, files={"asks.py": ASKS, **(files or {})}, **options)

    return make
