"""Users' graphs are loaded as they stand, with what their checkpoints do not keep."""

import os
import sys
from textwrap import dedent
from unittest.mock import patch

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.config import get_store
from langgraph.store.postgres import PostgresStore
from psycopg.rows import dict_row

from approvals import runtime
from approvals.config import scaffold
from approvals.models import Graph
from approvals.runtime import loading
from reviewdash.db import connect_kwargs
from tests.support.lab import YES_OR_NO, ask, in_turn

PRELUDE = """
import asyncio, contextlib, dataclasses
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from tests.support.lab import State, ask, in_turn
"""


@pytest.fixture
def deploy(lab, tmp_path, monkeypatch):
    """Write a user's project, and configure one of its graphs as "main"."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(code, path="app.py:graph", lines="", files=None):
        for name, text in (files or {"app.py": PRELUDE + dedent(code)}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        lab.use_config(f'[graphs.main]\npath = "{path}"\nthread_prefix = "t-"\n{YES_OR_NO}{lines}')

    yield write
    for name, module in list(sys.modules.items()):
        where = getattr(module, "__file__", None) or str(getattr(module, "__spec__", ""))
        if str(tmp_path) in where:
            del sys.modules[name]


def approve_a_run(lab):
    thread = lab.thread(lab.decide(lab.start()).thread_id)
    assert (thread.status, thread.error) == ("finished", "")
    return thread.state["log"]


@pytest.mark.parametrize(
    "code",
    [
        "graph = in_turn(ask)",
        "graph = StateGraph(State).add_node(ask).add_edge(START, 'ask')",
        "def graph(): return in_turn(ask)",
        "graph = StateGraph(State).add_node('n', RunnableLambda(ask)).add_edge(START, 'n')",
        "def graph(config): return in_turn(ask)",
        "def graph(_: 'RunnableConfig'): return in_turn(ask)",
        "def graph(checkpointer): return in_turn(ask, checkpointer=checkpointer)",
        "async def graph(): return in_turn(ask)",
        "@contextlib.contextmanager\ndef graph(): yield in_turn(ask)",
        "@contextlib.asynccontextmanager\nasync def graph(config): yield in_turn(ask)",
        "graph = in_turn(ask, checkpointer=InMemorySaver())",
    ],
)
def test_a_graph_a_builder_or_a_factory_will_do(lab, deploy, code):
    deploy(code)
    assert approve_a_run(lab) == ["yes"]


@pytest.mark.parametrize(
    ("path", "folder", "line"),
    [
        ("my agents/flow.py:graph", "my agents", "from sibling import graph"),
        ("./src/shop/flow.py:graph", "src/shop", "from .sibling import graph"),
        ("src/shop/flow.py:graph", "src/shop", "from shop.sibling import graph"),
        ("shop.flow:graph", "shop", "from shop.sibling import graph"),
        ("bots/flow.py:graph", "bots", "from bots.sibling import graph"),
        ("bots/flow.py:graph", "bots", "from .sibling import graph"),
        ("src/shop/flow.py:graph", "src/shop", "from src.shop.sibling import graph"),
    ],
)
def test_a_graph_finds_its_siblings(lab, deploy, path, folder, line):
    files = {f"{folder}/flow.py": line, f"{folder}/sibling.py": PRELUDE + "graph = in_turn(ask)"}
    if folder.endswith("shop"):
        files[f"{folder}/__init__.py"] = ""
    deploy("", path, files=files)
    assert approve_a_run(lab) == ["yes"]


def test_a_file_in_a_package_without_init_has_the_name_that_its_program_uses(lab, deploy):
    code = PRELUDE + "from bots.sibling import word\ndef node(state): return {'log': [__name__]}\n"
    files = {"bots/flow.py": code + "graph = in_turn(ask, node)", "bots/sibling.py": "word = 1"}
    deploy("", "bots/flow.py:graph", files=files)
    assert approve_a_run(lab) == ["yes", "bots.flow"]


def test_the_env_file_of_langgraph_json_is_read_before_the_graph(lab, deploy, tmp_path):
    code = """
        import os
        seen = [os.environ["MODEL_KEY"], os.environ["MODEL_NAME"]]
        def node(state): return {"log": seen}
        graph = in_turn(node)
    """
    (tmp_path / "app.py").write_text(PRELUDE + dedent(code))
    (tmp_path / ".env").write_text('export MODEL_KEY = "a b" # ours\r\nMODEL_NAME=file\r\n')
    (tmp_path / "langgraph.json").write_text('{"graphs": {"main": "app.py:graph"}, "env": ".env"}')
    scaffold.write(tmp_path / "reviewdash.toml")
    with patch.dict(os.environ, MODEL_NAME="shell"):
        lab.use_config((tmp_path / "reviewdash.toml").read_text())
    assert lab.thread(lab.start()).state["log"] == ["a b", "shell"]


def test_a_sync_postgres_store_serves_sync_and_async_nodes(lab):
    def write(state):
        get_store().put(("notes",), "key", {"a": 1})

    async def read(state):
        return {"log": [(await get_store().aget(("notes",), "key")).value]}

    with psycopg.connect(**connect_kwargs(), autocommit=True, row_factory=dict_row) as conn:
        (store := PostgresStore(conn)).setup()
        lab.configure(in_turn(ask, write, read, store=store))
        assert approve_a_run(lab) == ["yes", {"a": 1}]


def test_a_file_may_share_its_name_with_a_module_of_ours(lab, deploy):
    deploy("", "approvals.py:graph", files={"approvals.py": PRELUDE + "graph = in_turn(ask)"})
    assert approve_a_run(lab) == ["yes"]


def test_store_context_and_configurable_values_are_supplied_at_resume(lab, deploy):
    code = """
        from langgraph.store.memory import InMemoryStore
        @dataclasses.dataclass
        class Context: tenant: str
        def node(state, config, runtime):
            interrupt("ok?")
            kept = runtime.store.get(("ns",), "key").value
            return {"log": [runtime.context.tenant, config["configurable"]["region"], kept]}
        graph = StateGraph(State, Context).add_node(node).add_edge(START, "node").compile()
        store = InMemoryStore()
        store.put(("ns",), "key", {"a": 1})
        async def context(thread_id, metadata): return Context(f"{metadata['tenant']} {thread_id}")
    """
    lines = 'store = "app.py:store"\ncontext = "app.py:context"\nconfigurable = { region = "eu" }'
    deploy(code, lines=lines)
    lab.elsewhere(
        {"value": 1}, "t-x", graph=lab.runtimes["main"].graph, metadata={"tenant": "acme"}
    )
    lab.discover()
    lab.decide("t-x")
    assert lab.thread("t-x").state["log"] == ["acme t-x", "eu", {"a": 1}]


def test_a_graph_that_declares_a_context_is_refused_without_one(deploy):
    deploy("""
        class Context(State): pass
        graph = StateGraph(State, Context).add_node(ask).add_edge(START, "ask")
    """)
    assert "declares the context Context" in runtime.problems()["main"]


def test_a_context_that_cannot_be_made_fails_the_thread_and_runs_nothing(lab, deploy):
    deploy(
        "graph = in_turn(ask)\ndef context(): raise KeyError('tenant')",
        lines='context = "app.py:context"',
    )
    assert "could not be made: KeyError: 'tenant'" in lab.thread(lab.start()).error


def test_encrypted_checkpoints_are_read_with_the_graphs_serializer(lab, deploy, tmp_path):
    code = """
        from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
        class Reversed:
            def encrypt(self, plain): return "reversed", plain[::-1]
            def decrypt(self, name, secret): return secret[::-1]
        graph, serializer = in_turn(in_turn(ask)), EncryptedSerializer(Reversed())
    """
    deploy(code, lines='serializer = "app.py:serializer"')
    lab.saver = PostgresSaver(lab.saver.conn, serde=loading.find("app.py:serializer", tmp_path))
    thread_id = lab.elsewhere({"value": "secret?"}, graph=lab.runtimes["main"].graph)
    lab.discover()
    assert lab.decide(thread_id).fields == "secret?"
    assert lab.thread(thread_id).state["log"] == ["yes"]


def test_all_runs_share_one_event_loop(lab, deploy):
    deploy("""
        async def node(state): return {"log": [id(asyncio.get_running_loop())]}
        graph = in_turn(node)
    """)
    assert lab.thread(lab.start()).state["log"] == lab.thread(lab.start()).state["log"]


def test_a_node_that_exits_fails_only_its_own_run(lab):
    async def leave(state):
        sys.exit(3)

    lab.configure(in_turn(leave))
    assert "SystemExit: 3" in lab.thread(lab.start()).error
    lab.configure()
    assert approve_a_run(lab) == ["yes"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("raise SystemExit('no key')", "SystemExit: no key"),
        ("other = 1", "has no attribute 'graph'"),
        ("graph = 1", "not a graph"),
    ],
)
def test_a_graph_that_fails_to_load_is_reported_with_the_cause(deploy, code, cause):
    deploy(code)
    assert cause in Graph.objects.get().problem


def test_decisions_wait_for_a_graph_that_fails_to_load_while_others_carry_on(lab):
    other = '[graphs.other]\npath = "tests.support.lab:graphs.main"\n' + YES_OR_NO
    lab.configure(in_turn(ask), more=other)
    waiting = lab.start()
    lab.use_config(f'{other}[graphs.main]\npath = "gone.py:graph"\n{YES_OR_NO}')
    assert lab.decide(waiting).delivery == "queued"
    assert lab.decide(lab.start(graph="other")).delivery == "delivered"

    lab.configure(in_turn(ask))
    lab.work()
    assert (lab.log(waiting), Graph.objects.get(name="main").problem) == (["yes"], "")


SYNC_MIDDLEWARE = """
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_model_call
    from langgraph.checkpoint.postgres import PostgresSaver
    from tests.graphs.agents import Transferrer
    only_sync = wrap_model_call(lambda request, handler: handler(request), name="only_sync")
    graph = create_agent(Transferrer(messages=iter([])), middleware=[only_sync], checkpointer={})
"""


@pytest.mark.parametrize(
    ("checkpointer", "lines"), [("PostgresSaver(None)", ""), ("None", 'call = "invoke"')]
)
def test_an_agent_whose_middleware_is_only_sync_is_called_that_way(
    lab, deploy, checkpointer, lines
):
    deploy(SYNC_MIDDLEWARE.format(checkpointer), lines=lines)
    thread = lab.thread(lab.start(given={"messages": [""]}))
    assert (thread.status, thread.error) == ("finished", "")


@pytest.mark.parametrize(
    "code",
    [
        "graph = in_turn(in_turn(nothing), ask)",
        "graph = in_turn(RunnableLambda(passing) | in_turn(ask))",
        "graph = StateGraph(State).add_node(ask).add_conditional_edges(START, route)",
    ],
)
def test_one_async_part_anywhere_makes_the_call_async(lab, deploy, code):
    parts = "async def passing(state): return state\n"
    parts += "async def nothing(state): pass\nasync def route(state): return 'ask'\n"
    deploy(f"{parts}{code}")
    assert approve_a_run(lab) == ["yes"]
