"""The checkpointer for one run, and the watch that the job's thread keeps over that run."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME
from psycopg import Cursor, OperationalError
from psycopg.rows import DictRow

from approvals.runtime.checkpointer import Saver
from approvals.runtime.inspecting import Asker

T = TypeVar("T")

PULSE = 1.0  # Seconds between signs of life while a node runs. A silent session loses its lock.
LINGER = 0.005  # Seconds for which a task's output waits to be committed with its checkpoint.


class AnswerIgnored(Exception):
    pass


class OutOfTime(Exception):
    pass


class Statements(list[tuple[str, Iterable[Any]]]):
    """Takes a cursor's place, to collect what the stock saver would have it write."""

    def __init__(self) -> None:
        self.taken = threading.Event()

    def execute(self, sql: str, params: Any) -> None:
        self.append((sql, [params]))

    def executemany(self, sql: str, rows: Iterable[Any]) -> None:
        self.append((sql, rows))

    def is_output(self) -> bool:
        return [sql for sql, _ in self] == [Saver.INSERT_CHECKPOINT_WRITES_SQL]


@dataclass
class Progress:
    """Apart from the saver, since LangGraph may work on a shallow copy of that."""

    over: threading.Event = field(default_factory=threading.Event)
    answer_read: threading.Event = field(default_factory=threading.Event)
    first_checkpoint: Future[None] = field(default_factory=Future)  # Done once it is saved.
    lingering: list[Statements] = field(default_factory=list)
    abandoned: bool = False
    checkpoint_id: str = ""  # The root's latest.


class RunSaver(Saver):
    """Given an `asker`, it lets the graph move past that task only once an answer was read.

    LangGraph drops an answer that no node asks for and runs on, also after a rejection.
    Its calls come from many threads. The job's own thread leaves the connection to them.
    """

    def __init__(self, serde: SerializerProtocol | None, asker: Asker | None) -> None:
        super().__init__(serde)
        self.asker = asker
        self.progress = Progress()

    def watch(self, running: Future[T], limit: timedelta) -> T:
        """Wait for the run, and keep the lock alive meanwhile."""
        over, ends_at = self.progress.over, time.monotonic() + limit.total_seconds()
        running.add_done_callback(lambda _: over.set())
        try:
            while not over.wait(min(PULSE, ends_at - time.monotonic())):
                if time.monotonic() >= ends_at:
                    raise OutOfTime
                self.query("SELECT")
            if self.conn.closed:
                raise OperationalError("the connection that held the lock is gone")
            return running.result()
        finally:
            with self.lock:  # A sync node may outlive its run, and must not save after it.
                self.progress.abandoned = True
            running.cancel()

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Generator[Any, None, None]:
        """The stock saver asks for a pipeline just where it writes."""
        if not pipeline:
            with self._connection() as cursor:
                yield cursor
            return
        yield (statements := Statements())
        if statements.is_output():
            self._commit_soon(statements)
        else:
            self._commit(statements)

    @contextmanager
    def _connection(self) -> Generator[Cursor[DictRow], None, None]:
        try:
            with super()._cursor() as cursor:  # Under `lock`, so never while being abandoned.
                if self.progress.abandoned:
                    raise OutOfTime
                yield cursor
        finally:
            if self.conn.closed:  # LangGraph would start further tasks before it noticed.
                self.progress.over.set()

    def _commit_soon(self, output: Statements) -> None:
        """A step's last output is followed at once by its checkpoint, and one commit does both."""
        self.progress.lingering.append(output)
        if not output.taken.wait(LINGER):
            self._commit(Statements())

    def _commit(self, own: Statements) -> None:
        with self._connection() as cursor:
            lingering = self.progress.lingering[:]
            with self.conn.pipeline():
                for sql, rows in (one for each in (*lingering, own) for one in each):
                    cursor.executemany(sql, rows)
            del self.progress.lingering[: len(lingering)]
        for output in lingering:
            output.taken.set()

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any
    ) -> RunnableConfig:
        namespace, first = config["configurable"]["checkpoint_ns"], self.progress.first_checkpoint
        try:
            if self.asker and self.asker.is_within(namespace):
                self._require_answer_read()
            saved = super().put(config, checkpoint, *args, **kwargs)
        except Exception as error:
            if not (namespace or first.done()):
                first.set_exception(error)
            raise
        if not namespace:
            self.progress.checkpoint_id = checkpoint["id"]
            if not first.done():
                first.set_result(None)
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
        # LangGraph saves from several threads, so the write that shows it may be on its way.
        if not self.progress.answer_read.wait(PULSE):
            raise AnswerIgnored

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await asyncio.to_thread(self.put, *args, **kwargs)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",  # LangGraph passes it only where the signature names it.
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def aget_delta_channel_history(self, **kwargs: Any) -> Any:
        return await asyncio.to_thread(self.get_delta_channel_history, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in await asyncio.to_thread(lambda: tuple(self.list(*args, **kwargs))):
            yield saved
