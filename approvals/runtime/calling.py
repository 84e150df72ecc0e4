"""Calls a graph as its own program would: with `stream`, or with `astream` on the shared loop."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.constants import START
from langgraph.pregel import Pregel

from approvals.runtime import loop
from approvals.runtime.loading import Graph


def is_sync(graph: Graph, parts: Iterable[Graph]) -> bool:
    """Whether the graph is known to need no event loop. `parts` is it and its subgraphs.

    Most ready-made nodes can be called either way, and hide whether what is in them can.
    """
    if type(graph.checkpointer) is PostgresSaver:  # It has no async methods.
        return True
    nodes = (node for part in parts for name, node in part.nodes.items() if name != START)
    functions = [node.bound for node in nodes if not isinstance(node.bound, Pregel)]
    branches = (
        branch.path
        for part in parts
        for named in getattr(getattr(part, "builder", None), "branches", {}).values()
        for branch in named.values()
    )
    return START in graph.nodes and all(map(_is_plain_function, [*functions, *branches]))


def _is_plain_function(runnable: Any) -> bool:
    """LangGraph gives such a function an async twin that only wraps it."""
    function, twin = getattr(runnable, "func", None), getattr(runnable, "afunc", None)
    return function is not None and getattr(twin, "__wrapped__", None) is function


@dataclass
class Call:
    graph: Graph
    given: Any
    options: dict[str, Any]
    # An entrypoint would run while its input is being saved, and a crash then leave no trace.
    input_saved: Future[None] | None

    state: Any = None
    paused: bool = False

    def begin(self, *, sync: bool) -> Future[None]:
        modes = ["updates", "values", "tasks"] if self.input_saved else ["updates", "values"]
        self.options |= {"durability": "sync", "stream_mode": modes}
        return loop.threads.submit(self._stream) if sync else loop.submit(self._astream())

    def _stream(self) -> None:
        # In LangGraph's own small pool, finished tasks' outputs would wait behind unstarted ones.
        if not (self.graph.config or {}).get("max_concurrency"):
            self.options["config"]["max_concurrency"] = loop.NODE_THREADS
        for mode, update in self.graph.stream(self.given, **self.options):
            if awaited := self._note(mode, update):
                awaited.result()

    async def _astream(self) -> None:
        async for mode, update in self.graph.astream(self.given, **self.options):
            if awaited := self._note(mode, update):
                await asyncio.wrap_future(awaited)

    def _note(self, mode: str, update: Any) -> Future[None] | None:
        """Returns what the graph must wait for. A task is announced before it starts."""
        if mode == "values":
            self.state = update
        elif mode == "updates" and "__interrupt__" in update:
            self.paused = True
        return self.input_saved if mode == "tasks" else None
