"""The only code that imports LangGraph or a user's graph. Only workers load it."""

from typing import Protocol

from approvals import config
from approvals.models import Thread
from approvals.snapshots import Snapshot, Step


class Unavailable(Exception):
    """The graph cannot be run just now. Its decisions wait."""


class Runtime(Protocol):
    """How one graph's pauses are found and its decisions delivered.

    Both calls are made under the thread's lock, in the thread that holds it.
    """

    version: str  # Differs after a deploy that changes the graph's nodes or state.

    def look(self, thread: Thread) -> Snapshot:
        """Read how the thread stands. Runs no graph code."""

    def perform(self, thread: Thread, step: Step) -> Snapshot:
        """Carry out the step, and say how the thread stands after it."""


def load(name: str) -> Runtime:
    from approvals.runtime.local import LocalRuntime

    return LocalRuntime(name, config.current())


def load_all() -> tuple[dict[str, Runtime], dict[str, str]]:
    """The graphs that load, and why each of the others does not."""
    runtimes, failures = {}, {}
    for name in config.current().graphs:
        try:
            runtimes[name] = load(name)
        except Unavailable as problem:
            failures[name] = str(problem)
    return runtimes, failures


def problems() -> dict[str, str]:
    return load_all()[1]
