"""A stand-in for an Agent Server: real LangGraph behind the few routes that reviewdash calls."""

import json
import threading
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from urllib.parse import unquote, urlsplit

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.support.receiver import serving


class AgentServer:
    def __init__(self):
        self.url, self.graph = "", None
        self.threads, self.runs = {}, {}
        self.requests, self.keys = [], set()
        self.largest_page = 1000
        # Called with each request as "POST runs", say. A status or bytes replace the answer.
        self.before = self.after = lambda request: None

    def deploy(self, graph):
        self.graph = graph.copy({"checkpointer": InMemorySaver()})

    def __call__(self, request):
        parts = [unquote(part) for part in urlsplit(request.path).path.split("/")[2:]]
        body = json.loads(request.body() or "{}")
        name = f"{request.command} {_subject(parts)}"
        self.requests.append(name)
        self.keys.add(request.headers["x-api-key"])
        answer = self.before(name)
        if answer is None:
            answer = self._route(name, parts, body)
            answer = self.after(name) or answer
        with suppress(ConnectionError):  # The caller may have given up.
            if isinstance(answer, int):
                request.answer(answer, b'{"detail": "As the test wishes"}')
            else:
                text = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
                request.answer(200, text)

    def _route(self, name, parts, body):
        if name == "POST search":
            return self._search(**body)
        if name == "POST threads":
            return self.create(body["thread_id"], **body["metadata"])
        thread_id = parts[0]
        if thread_id not in self.threads:
            return 404
        if name == "POST runs":
            threading.Thread(target=self._run, args=[self._queue(thread_id, body), body]).start()
            return self.runs[thread_id][0]
        if name == "GET state":
            return _state(self.graph.get_state(_config(thread_id), subgraphs=True))
        return self.runs[thread_id] if name == "GET runs" else self.threads[thread_id]

    def _search(self, metadata, limit, offset, status=None, sort_by="created_at", **_):
        found = [
            one
            for one in list(self.threads.values())
            if metadata.items() <= one["metadata"].items() and status in (None, one["status"])
        ]
        found.sort(key=lambda one: one[sort_by], reverse=True)
        return found[offset : offset + min(limit, self.largest_page)]

    def create(self, thread_id, graph_id="main", **metadata):
        if thread_id not in self.threads:
            self.runs[thread_id] = []
            self.threads[thread_id] = {
                "thread_id": thread_id,
                "metadata": {"graph_id": graph_id, **metadata},
                "status": "idle",
                "created_at": _now(),
                "updated_at": _now(),
            }
        return self.threads[thread_id]

    def _queue(self, thread_id, body):
        self.threads[thread_id].update(status="busy", updated_at=_now())
        run = {"run_id": str(uuid.uuid4()), "thread_id": thread_id, "status": "running"}
        run |= {key: body.get(key) for key in ("assistant_id", "metadata")} | {"kwargs": body}
        self.runs[thread_id].insert(0, run)
        return run

    def _run(self, run, body):
        given = Command(**body["command"]) if "command" in body else body.get("input")
        config = _config(run["thread_id"], **body.get("checkpoint", {}))
        try:
            self.graph.invoke(given, config, durability="sync")
            waits = self.graph.get_state(_config(run["thread_id"])).tasks
            run["status"], status = "success", "interrupted" if waits else "idle"
        except Exception:
            run["status"] = status = "error"
        self.threads[run["thread_id"]].update(status=status, updated_at=_now())

    def elsewhere(self, thread_id, value="ok?", *, resume=None, assistant="main", **metadata):
        """Run the graph to its next rest, as another client would."""
        self.create(thread_id, **metadata)
        body = {"command": {"resume": resume}} if resume else {"input": {"value": value}}
        self._run(self._queue(thread_id, {"assistant_id": assistant}), body)
        return thread_id

    def log(self, thread_id):
        return self.graph.get_state(_config(thread_id)).values["log"]


def _subject(parts):
    match parts:
        case []:
            return "threads"
        case ["search" as subject] | [_, subject]:
            return subject
    return "thread"


def _now():
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _config(thread_id, **more):
    return {"configurable": {"thread_id": thread_id, **more}}


def _state(state):
    tasks = [
        {
            "name": task.name,
            "error": task.error and str(task.error),
            "result": task.result,
            "interrupts": [{"id": one.id, "value": one.value} for one in task.interrupts],
            "state": task.state and _state(task.state),
        }
        for task in state.tasks
    ]
    names = ("values", "next", "metadata", "created_at")
    checkpoint = {"checkpoint_id": state.config["configurable"].get("checkpoint_id")}
    return {"tasks": tasks, "checkpoint": checkpoint} | {key: getattr(state, key) for key in names}


@contextmanager
def agent_server():
    server = AgentServer()
    with serving(server, methods=["GET", "POST"]) as server.url:
        yield server
