import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import timezone
from standardwebhooks import Webhook

from approvals.models import Graph, Thread
from approvals.runtime import contact
from approvals.worker.polling import Poll
from tests.api.conftest import api  # noqa: F401
from tests.remote.agent_server import agent_server
from tests.support.lab import YES_OR_NO, ask, in_turn
from tests.support.processes import eventually
from tests.support.receiver import SECRET, serving

# As LangChain.js's middleware asks. interop/ holds it to the real one.
CAMEL_CASE = {
    "actionRequests": [
        {"name": "refund", "args": {"amount": 1, "card": "4111 1111"}, "description": "Pay?"},
        {"name": "refund", "args": {"amount": 2}, "description": "Pay?"},
    ],
    "reviewConfigs": [{"actionName": "refund", "allowedDecisions": ["approve", "edit", "reject"]}],
}


@pytest.fixture(autouse=True)
def no_pause_between_trials(monkeypatch):
    monkeypatch.setattr(contact, "LONGEST_PAUSE", 0)


def try_again(lab):
    """Work as if every postponed thread's time had come."""
    Thread.objects.exclude(due_at=None).update(due_at=timezone.now())
    lab.work()


def problem(graph="main"):
    return Graph.objects.get(name=graph).problem


def fates(lab, thread_id="t"):
    approvals = lab.thread(thread_id).approvals.order_by("created_at", "id")
    return [(one.status, one.delivery) for one in approvals]


def apart(work):
    """On a database connection of its own, as in another process."""

    def run():
        try:
            return work()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run).result()


class Program:
    """A callback graph's program. Each of `turns` handles one request and gives its status."""

    def __init__(self, lab, caller):
        self.lab, self.caller, self.url = lab, caller, ""
        self.turns, self.ids, self.bodies = [], [], []

    def configure(self, lines=YES_OR_NO):
        where = f'callback = "{self.url}/resume"\nsecret_env = "SHOP_SECRET"'
        self.lab.use_config(f"[graphs.main]\n{where}\n{lines}")

    def __call__(self, request):
        self.bodies.append(Webhook(SECRET).verify(request.body(), dict(request.headers)))
        self.ids.append(request.headers["webhook-id"])
        turn = self.turns.pop(0) if self.turns else 200
        if status := apart(turn) if callable(turn) else turn:  # None hangs up.
            request.answer(status)

    def report(self, payload="ok?", key="i", thread_id="t", **more):
        question = {"graph": "main", "thread_id": thread_id, "interrupt_id": key}
        return self.caller.post("/approvals", {**question, "payload": payload, **more})

    def withdraw(self, key="i"):
        question = {"graph": "main", "thread_id": "t", "interrupt_id": key}
        return self.caller.post("/withdrawals", question)

    @property
    def resumes(self):
        return [body["data"]["resume"] for body in self.bodies]


@pytest.fixture
def program(lab, api, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SHOP_SECRET", SECRET)
    program = Program(lab, api("requester"))
    with serving(program) as program.url:
        program.configure()
        yield program


class Hosted:
    """The graph "main" on the stand-in server, with a worker's poll."""

    def __init__(self, lab, server):
        self.lab, self.server = lab, server

    def configure(self, graph=None, lines=YES_OR_NO):
        self.server.deploy(graph or in_turn(ask))
        self.lab.use_config(f'[graphs.main]\nurl = "{self.server.url}"\n{lines}')
        if "main" in self.lab.runtimes:
            self.poll = Poll(self.lab.runtimes["main"], threading.Event())

    def discover(self):
        self.poll.catch_up()
        self.poll.scan()
        self.lab.work()

    def rest(self, thread_id="t"):
        """Work until the thread is at rest, however slow the machine, and return it."""
        eventually(lambda: try_again(self.lab) or self.lab.thread(thread_id).status != "running")
        return self.lab.thread(thread_id)

    def start(self, value="ok?", thread_id="t"):
        return self.rest(self.lab.start(value, thread_id=thread_id))

    def decide(self, approval="t", action="approve", **options):
        return self.rest(self.lab.decide(approval, action, **options).thread_id)


@pytest.fixture
def server():
    with agent_server() as server:
        yield server


@pytest.fixture
def hosted(lab, server):
    hosted = Hosted(lab, server)
    hosted.configure()
    return hosted
