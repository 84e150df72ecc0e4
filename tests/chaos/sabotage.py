"""Takes one safeguard out of a worker, to show that the checks would notice.

A worker loads `without_lock` or `without_check` as if it were a function that builds a graph.
"""

from contextlib import nullcontext
from dataclasses import replace

from langgraph.pregel import Pregel

from approvals.dialects import Pause
from approvals.services import progress
from approvals.worker import locks
from tests.chaos.refunds import graph

settle, stream = progress.settle, Pregel.stream


def without_lock():
    locks.try_lock = lambda name: nullcontext(True)
    return graph


def without_check():
    """A decided question is taken to be still open, and LangGraph is not asked to check either."""

    def trusting_settle(change, seen):
        queued = [one for one in change.interrupts if one.delivery == "queued" and not one.sent]
        believed = [Pause(one.key, one.payload, tuple(one.path)) for one in queued]
        return settle(change, replace(seen, pauses=believed or seen.pauses))

    def lenient_stream(self, given, config, **options):
        config["configurable"].pop("__pregel_strict_resume", None)
        return stream(self, given, config, **options)

    progress.settle, Pregel.stream = trusting_settle, lenient_stream
    return graph
