"""The same refund, started and approved through each system's own interface."""

import importlib
import sys
from uuid import uuid4

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command

from benchmarks.rig import REFUND, Client, api

APPROVED = {"approved": True, "note": ""}


class Reviewdash:
    name = "reviewdash"

    def __init__(self, site):
        self.requester, self.reviewer = api(site, "requester"), api(site, "everyone")

    def start(self, given=REFUND, graph="refunds", thread_id=None):
        """Return once the approval can be seen."""
        thread_id = thread_id or f"refund-{uuid4()}"
        run = {"graph": graph, "thread_id": thread_id, "input": given}
        thread = self.requester("/runs?wait=60", run)
        assert thread["status"] == "paused", thread
        return thread_id

    def find(self, thread_id):
        return self.reviewer(f"/approvals?thread_id={thread_id}")["items"][0]["id"]

    def approve(self, approval_id, vote=None):
        """Return once the graph has finished."""
        path = f"/approvals/{approval_id}/decision?wait=60"
        approval = self.reviewer(path, vote or {"action": "approve"})
        assert approval["delivery"] == "delivered", approval


class AgentServer:
    name = "Aegra"

    def __init__(self, server):
        self.call = Client(server.url)

    def start(self):
        thread_id = str(uuid4())
        assert "__interrupt__" in self._run(thread_id, input=REFUND)
        return thread_id

    def find(self, thread_id):
        return thread_id

    def approve(self, thread_id):
        state = self._run(thread_id, command={"resume": APPROVED})
        assert state["outcome"].startswith("Paid"), state

    def _run(self, thread_id, **what):
        return self.call(f"/threads/{thread_id}/runs/wait", {"assistant_id": "refunds", **what})


class Bare:
    """No HTTP, no lock, no record: the floor."""

    name = "bare LangGraph"

    def __init__(self, folder, database_url):
        sys.path.insert(0, str(folder))
        saver = PostgresSaver(psycopg.connect(database_url, autocommit=True, prepare_threshold=0))
        self.graph = importlib.import_module("refund").builder.compile(saver)

    def start(self, thread_id=None):
        config = {"configurable": {"thread_id": thread_id or str(uuid4())}}
        self.graph.invoke(REFUND, config)
        return config

    def find(self, config):
        return config

    def approve(self, config):
        assert self.graph.invoke(Command(resume=APPROVED), config)["outcome"].startswith("Paid")
