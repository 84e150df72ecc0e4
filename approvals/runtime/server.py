"""A graph that an Agent Server runs.

Each run that we ask for is tagged with the position that it starts from. So after a time-out or a
crash, the server's own list of runs tells whether the request arrived.
"""

import time
from dataclasses import replace
from typing import Any

from approvals import values
from approvals.config import Config, endpoints
from approvals.errors import ConfigError
from approvals.models import Order, Thread
from approvals.runtime import Unavailable, server_state
from approvals.runtime.contact import Contact
from approvals.runtime.server_api import Refused, Server, ServerThread
from approvals.snapshots import Cause, Deliver, Redo, Snapshot, Standing, Start, Step

TAG = "reviewdash_step"
RECENT_RUNS = 20
# Seconds between looks at a run. A longer run gives up its slot, and is looked at now and then.
FOLLOWING = (0.02, 0.03, 0.05, 0.1, 0.1, 0.2, 0.5, 0.5)
STILL_ASKED = "The server ran the graph with the answer, and it still asks under the same id."
NOT_SERVED = "The server lists this thread, but does not find it by its id."
NONE_SHOWN = (
    "The server shows no thread of this graph at all. If the API key is another account's, "
    "change it and retry. If this thread was deleted, close it."
)


class ServerRuntime:
    version = "server"

    def __init__(self, name: str, config: Config) -> None:
        self.name, self.settings = name, config.graph(name)
        variable = self.settings.api_key_env
        try:
            key = endpoints.secret(variable) if variable else ""
        except ConfigError as error:
            raise Unavailable(str(error)) from None
        if not (key.isascii() and key.isprintable()):
            raise Unavailable(f"{variable} holds a character that no API key has.")
        self.server = Server(self.settings.url, key, self.settings.graph_id or name, Contact(name))

    def look(self, thread: Thread) -> Snapshot:
        try:
            found = self.server.thread(thread.id)
        except Refused as refusal:
            return _unreadable(str(refusal))
        if found is None:
            if thread.position and not self.server.has_threads():
                return _unreadable(NONE_SHOWN)
            known = thread.position or thread.started_here
            return Snapshot(Standing.GONE) if known else _unreadable(NOT_SERVED)
        if (found.metadata or {}).get("graph_id") not in (None, self.server.graph_id):
            return _unreadable("On the server, this thread belongs to another graph.")
        return Snapshot(Standing.BUSY) if found.status == "busy" else self._read(thread, found)

    def _read(self, thread: Thread, found: ServerThread) -> Snapshot:
        state = self.server.state(thread.id)
        runs = self.server.runs(thread.id, RECENT_RUNS if thread.attempts else 1)
        unended = any(run.status in ("pending", "running") for run in runs)
        if unended or self.server.thread(thread.id) != found:  # It has moved while we read.
            return Snapshot(Standing.BUSY)
        seen = server_state.snapshot(found, state, runs[0] if runs else None)
        ours = any(run.tags.get(TAG) == _tag(thread) for run in runs)
        if thread.attempts and ours:
            return _after_our_run(thread, seen)
        if thread.attempts:
            # A retry's run carries no answer, so it says nothing of one that was sent before it.
            return replace(seen, repeatable=True, unread=not thread.order)
        return replace(seen, cause=Cause.OUR_RUN) if ours else seen  # We had stopped waiting.

    def perform(self, thread: Thread, step: Step, basis: Snapshot) -> Snapshot:
        try:
            self._ask_for_run(thread, step)
        except Refused as refusal:
            seen = self.look(thread)
            # Where the thread has moved, another program got there between our look and our run.
            unmoved = seen.position == thread.position and seen.standing is not Standing.BUSY
            return replace(seen, error=str(refusal)) if unmoved else seen
        for pause in FOLLOWING:
            time.sleep(pause)
            if (seen := self.look(thread)).standing is not Standing.BUSY:
                break
        # The server has taken the run, so if it does not list it yet, it needs more time.
        return Snapshot(Standing.BUSY) if seen.repeatable else seen

    def _ask_for_run(self, thread: Thread, step: Step) -> None:
        assistant = self.server.graph_id
        if isinstance(step, Start):
            self.server.create_thread(thread.id)
        elif runs := self.server.runs(thread.id, 1):  # Its assistant may have a config of its own.
            assistant = runs[0].assistant_id
        tags = {TAG: _tag(thread), "requested_by": thread.requested_by}
        config = {"metadata": tags, "configurable": self.settings.configurable}
        self.server.create_run(
            thread.id, assistant, metadata=tags, config=config, **_details(thread, step)
        )


def _details(thread: Thread, step: Step) -> dict[str, Any]:
    if isinstance(step, Start):
        return {"input": values.to_json(step.input)}
    if isinstance(step, Deliver) and not step.pause.breakpoint:
        resume = {step.pause.id: values.to_json(values.plain(step.reply))}
        return {"command": {"resume": resume}, "strict_resume": True}
    # Naming the checkpoint forks the thread there. Naming none goes on from the latest.
    fork = {"checkpoint_id": thread.position.split()[-1]} if isinstance(step, Redo) else {}
    return {"checkpoint": {"checkpoint_ns": "", **fork}}


def _tag(thread: Thread) -> str:
    return values.fingerprint([thread.id, thread.position])[:32]


def _after_our_run(thread: Thread, seen: Snapshot) -> Snapshot:
    error = seen.error or seen.past_error
    if not error and thread.order != Order.RETRY:
        asked = [pause.id for pause in seen.pauses]
        if thread.interrupts.filter(is_open=True, sent=True, key__in=asked).exists():
            error = STILL_ASKED
    return replace(seen, after_step=True, error=error)


def _unreadable(error: str) -> Snapshot:
    return Snapshot(Standing.UNREADABLE, error=error)
