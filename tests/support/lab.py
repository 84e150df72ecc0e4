"""Graphs, people and a worker in the test's own process, on the real database."""

import itertools
import operator
from types import SimpleNamespace
from typing import Annotated, Any, TypedDict

import psycopg
import pytest
from django.utils import timezone
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

# Where the configs that `Lab.configure` writes find their graphs.
graphs = SimpleNamespace()

REFUND_REPLIES = """
approve = { approved = true, note = "$note", amount = "$payload.amount" }
reject = { approved = false, note = "$note" }
editable = ["amount"]
"""
YES_OR_NO = 'approve = "yes"\nreject = "no"\n'


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    value: Any


def ask(state):
    """Asks whatever the input's `value` is, and logs the reply."""
    return {"log": [interrupt(state.get("value", "ok?"))]}


def _builder(nodes):
    builder = StateGraph(State)
    for number, node in enumerate(nodes):
        builder.add_node(getattr(node, "__name__", f"subgraph_{number}"), node)
    return builder


def in_turn(*nodes, **options):
    builder = _builder(nodes)
    for source, target in itertools.pairwise([START, *builder.nodes]):
        builder.add_edge(source, target)
    return builder.compile(**options)


def side_by_side(*nodes, **options):
    builder = _builder(nodes)
    for name in builder.nodes:
        builder.add_edge(START, name)
    return builder.compile(**options)


class Lab:
    def __init__(self, folder, settings, saver):
        self.folder, self.settings, self.saver = folder, settings, saver
        self.runtimes = {}
        self._numbers = itertools.count(1)

    def configure(self, graph=None, lines=YES_OR_NO, *, more=""):
        """Deploy `graph` as "main", claiming "t-". `more` is config text that goes before it."""
        graphs.main = graph or in_turn(ask)
        table = '[graphs.main]\npath = "tests.support.lab:graphs.main"\nthread_prefix = "t-"\n'
        self.use_config(f"{more}\n{table}{lines}")

    def use_config(self, text):
        from approvals import worker

        path = self.folder / f"reviewdash-{next(self._numbers)}.toml"
        path.write_text(text)
        self.settings.REVIEWDASH_CONFIG = path
        self.runtimes = worker.load_graphs()

    def person(self, name="reviewer", *roles, groups=(), **details):
        """The user with that name, created where needed. The role defaults to the name's start."""
        from approvals.models import Role, User

        roles = roles or [next((r for r in Role.values if name.startswith(r)), "reviewer")]
        details |= {"roles": list(roles), "groups": list(groups)}
        return User.objects.get_or_create(username=name, defaults=details)[0]

    def actor(self, name="reviewer", channel="web"):
        from approvals.services.actors import Actor

        return Actor.of(self.person(name), channel)

    def start(self, value="ok?", *, given=None, thread_id=None, graph="main", **options):
        """Start a run here, work until it rests, and return its thread id."""
        from approvals.services import runs

        thread_id = thread_id or f"t-{next(self._numbers)}"
        given = {"value": value} if given is None else given
        runs.start(graph, thread_id, given, actor=self.actor("requester"), **options)
        self.work()
        return thread_id

    def elsewhere(self, given, thread_id=None, *, graph=None, **config):
        """Invoke the graph as another program would, on the stock saver. Returns the thread id."""
        thread_id = thread_id or f"t-{next(self._numbers)}"
        self.theirs(graph).invoke(given, {"configurable": {"thread_id": thread_id}, **config})
        return thread_id

    def theirs(self, graph=None):
        return (graph or graphs.main).copy({"checkpointer": self.saver})

    def ask_about(self, payload):
        """The approval for a payload of any type, with `ask` as the graph's first node."""
        thread_id = self.elsewhere({"value": payload})
        self.discover()
        return self.approval(thread_id)

    def discover(self):
        from approvals.runtime import discovery

        for ids in discovery.pages():
            discovery.sift(ids, self.runtimes, touched=True)
        self.work()

    def work(self):
        """Do what is due, as a worker would."""
        from approvals.models import Thread
        from approvals.worker import tending

        for thread in Thread.objects.filter(due_at__lte=timezone.now()):
            tending.tend(thread.id, self.runtimes)

    def decide(self, approval, action="approve", *, by="reviewer", work=True, **options):
        """Vote on an approval, or on a thread's only pending one, and return it as it then is."""
        from approvals.models import Approval
        from approvals.services import decisions

        approval = self.approval(approval) if isinstance(approval, str) else approval
        decisions.decide(approval.id, actor=self.actor(by), action=action, **options)
        if work:
            self.work()
        return Approval.objects.get(id=approval.id)

    def thread(self, thread_id):
        from approvals.models import Thread

        return Thread.objects.get(id=thread_id)

    def pending(self, thread_id):
        return list(self.thread(thread_id).approvals.filter(status="pending").order_by("id"))

    def approval(self, thread_id):
        (only,) = self.pending(thread_id)
        return only

    def events(self, thread_id):
        return list(self.thread(thread_id).events.order_by("number").values_list("type", flat=True))

    def state(self, thread_id):
        return self.theirs().get_state({"configurable": {"thread_id": thread_id}}).values

    def log(self, thread_id):
        return self.state(thread_id).get("log", [])


@pytest.fixture
def lab(transactional_db, settings, tmp_path):
    from reviewdash.db import connect_kwargs

    with psycopg.connect(**connect_kwargs(), autocommit=True) as conn:
        yield Lab(tmp_path, settings, PostgresSaver(conn))
