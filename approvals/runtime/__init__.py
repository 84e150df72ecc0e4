"""The only code that imports LangGraph or a user's graph. Only workers load it."""

from datetime import timedelta
from typing import Protocol

from approvals import config
from approvals.models import Thread
from approvals.snapshots import Snapshot, Step


class Unavailable(Exception):
    """The graph cannot be run just now. Its decisions wait."""

    def __init__(self, cause: str, *, unread: bool = False, wait: timedelta = timedelta()) -> None:
        super().__init__(cause)
        self.unread = unread  # What was being sent surely had no effect.
        self.wait = wait  # The least time before the next try.


class Runtime(Protocol):
    """How one graph's pauses are found and its decisions delivered.

    Both calls are made under the thread's lock, in the thread that holds it. Either may raise
    `Unavailable`, and is then made again later.
    """

    version: str  # Differs after a deploy that changes the graph's nodes or state.

    def look(self, thread: Thread) -> Snapshot:
        """Read how the thread stands. Runs no graph code."""

    def perform(self, thread: Thread, step: Step, basis: Snapshot) -> Snapshot:
        """Carry out the step that follows from `basis`, and say how the thread stands after it."""


def load(name: str) -> Runtime:
    from approvals.runtime.callback import CallbackRuntime
    from approvals.runtime.local import LocalRuntime
    from approvals.runtime.server import ServerRuntime

    graph = config.current().graph(name)
    kind = CallbackRuntime if graph.callback else ServerRuntime if graph.url else LocalRuntime
    return kind(name, config.current())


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
