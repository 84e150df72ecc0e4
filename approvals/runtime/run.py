"""One run of a graph: on the shared event loop, while the job's thread does its database work."""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME
from psycopg import Cursor, OperationalError
from psycopg.rows import DictRow

from approvals.runtime import loop
from approvals.runtime.checkpointer import Saver
from approvals.runtime.inspecting import Asker

T = TypeVar("T")

PULSE = 1.0  # Seconds between signs of life while a node runs. A silent session loses its lock.


class AnswerIgnored(Exception):
    pass


class OutOfTime(Exception):
    pass


@dataclass
class Progress:
    """Apart from the saver, since LangGraph may work on a shallow copy of that."""

    calls: "queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]" = field(
        default_factory=queue.SimpleQueue
    )
    answer_read: threading.Event = field(default_factory=threading.Event)
    first_checkpoint: Future[Any] = field(default_factory=Future)  # Done once it is saved.
    abandoned: bool = False
    checkpoint_id: str = ""  # The root's latest.


class RunSaver(Saver):
    """Given an `asker`, it lets the graph move past that task only once an answer was read.

    LangGraph drops an answer that no node asks for and runs on, also after a rejection.
    """

    def __init__(self, serde: SerializerProtocol | None, asker: Asker | None) -> None:
        super().__init__(serde)
        self.asker = asker
        self.progress = Progress()

    def serve(self, run: Coroutine[Any, Any, T], limit: timedelta, pulse: Callable[[], None]) -> T:
        """Start the run on the loop, and make its database calls here until it ends."""
        calls, ends_at = self.progress.calls, time.monotonic() + limit.total_seconds()
        running = loop.submit(run)
        running.add_done_callback(lambda _: calls.put(None))
        try:
            while (left := ends_at - time.monotonic()) > 0:
                pulse()
                try:
                    call = calls.get(timeout=min(PULSE, left))
                except queue.Empty:
                    self.query("SELECT")
                    continue
                if call is None:
                    return running.result()
                _make(*call)
                if self.conn.closed:  # LangGraph would run further tasks before it noticed.
                    raise OperationalError("the connection that held the lock is gone")
            raise OutOfTime
        finally:
            self._abandon(running)

    def _abandon(self, running: Future[Any]) -> None:
        """A sync node may outlive its run, and must not save once the lock is given up."""
        with self.lock:
            self.progress.abandoned = True
        if running.cancel():
            loop.shared().call_soon_threadsafe(self._drop_calls)

    def _drop_calls(self) -> None:
        while not self.progress.calls.empty():
            if call := self.progress.calls.get():
                call[0].cancel()

    async def hand_back(self, method: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        if self.progress.abandoned:
            raise OutOfTime
        future: Future[T] = Future()
        self.progress.calls.put((future, partial(method, *args, **kwargs)))
        return await asyncio.wrap_future(future)

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Generator[Cursor[DictRow], None, None]:
        with super()._cursor() as cursor:  # Under `lock`, so never while being abandoned.
            if self.progress.abandoned:
                raise OutOfTime
            yield cursor

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any
    ) -> RunnableConfig:
        namespace = config["configurable"]["checkpoint_ns"]
        if self.asker and self.asker.is_within(namespace):
            self._require_answer_read()
        saved = super().put(config, checkpoint, *args, **kwargs)
        if not namespace:
            self.progress.checkpoint_id = checkpoint["id"]
        return saved

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        channels = {channel for channel, _ in writes}
        if RESUME in channels:
            self.progress.answer_read.set()
        elif (
            self.asker and self.asker.is_under(task_id) and channels.isdisjoint({INTERRUPT, ERROR})
        ):
            self._require_answer_read()
        super().put_writes(config, writes, task_id, task_path)

    def _require_answer_read(self) -> None:
        # A sync subgraph saves from several threads, so the write that shows it may be on its way.
        if not self.progress.answer_read.wait(PULSE):
            raise AnswerIgnored

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self.hand_back(self.get_tuple, config)

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        first = self.progress.first_checkpoint
        try:
            saved = await self.hand_back(self.put, *args, **kwargs)
        except Exception as error:
            if not first.done():
                first.set_exception(error)
            raise
        if not first.done():
            first.set_result(saved)
        return saved

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await self.hand_back(self.put_writes, *args, **kwargs)

    async def aget_delta_channel_history(self, **kwargs: Any) -> Any:
        return await self.hand_back(self.get_delta_channel_history, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in await self.hand_back(lambda: tuple(self.list(*args, **kwargs))):
            yield saved


def _make(future: Future[Any], call: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)
