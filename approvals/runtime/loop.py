"""The one event loop on which a process runs all graphs, so that clients made at import work."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, ParamSpec, TypeVar

from django.db import connections

P = ParamSpec("P")
T = TypeVar("T")

NODE_THREADS = 2048  # Started only as needed. Nodes that wait for a thread can deadlock.


def run_node(fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Gives back any Django connection that a sync node took."""
    try:
        return fn(*args, **kwargs)
    finally:
        connections.close_all()


class NodeThreads(ThreadPoolExecutor):
    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return super().submit(run_node, fn, *args, **kwargs)


threads = NodeThreads(NODE_THREADS, "node")


@cache
def shared() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(threads)
    threading.Thread(target=_run, args=[loop], name="graphs", daemon=True).start()
    return loop


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio lets these end the loop. A node's sys.exit() is to fail only its own run.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def submit(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(coroutine, shared())
