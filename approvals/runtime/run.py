"""The checkpointer for one run, and the watch that the job's thread keeps over that run."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Generator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME
from psycopg import OperationalError

from approvals.runtime import drafts
from approvals.runtime.checkpointer import Reader, Saver
from approvals.runtime.inspecting import Asker

T = TypeVar("T")

PULSE = 1.0  # Seconds between signs of life while a node runs. A silent session loses its lock.
LINGER = 0.01  # Seconds for which a task's output may wait to be committed with its checkpoint.


class AnswerIgnored(Exception):
    pass


class OutOfTime(Exception):
    pass


@dataclass
class Progress:
    """Apart from the saver, since LangGraph may work on a shallow copy of that."""

    over: threading.Event = field(default_factory=threading.Event)
    answer_read: threading.Event = field(default_factory=threading.Event)
    first_checkpoint: Future[None] = field(default_factory=Future)  # Done once it is taken.
    lingering: list[drafts.Insert] = field(default_factory=list)
    nothing_to_load: bool = False  # Holds for the first read alone, which is the run's own.
    saved_lately: bool = False
    watched_closely: bool = True  # The watch comes by within LINGER, and commits what lingers.
    abandoned: bool = False
    checkpoint_id: str = ""  # The root's latest.


class RunSaver(Saver):
    """Given an `asker`, it lets the graph move past that task only once an answer was read.

    LangGraph drops an answer that no node asks for and runs on, also after a rejection.
    Its calls come from many threads. The job's own thread leaves the connection to them.
    """

    def __init__(
        self,
        serde: SerializerProtocol | None,
        asker: Asker | None,
        *,
        takes_input: bool = False,
        is_new: bool = False,
    ) -> None:
        """`takes_input`: the first step only takes in the input, so it need not wait for a save.

        `is_new`: the thread was just found to have no checkpoint.
        """
        super().__init__(serde)
        self.asker, self.takes_input = asker, takes_input
        self.progress = Progress(nothing_to_load=is_new)

    def watch(self, running: Future[T], limit: timedelta) -> T:
        """Wait for the run, and keep the lock alive meanwhile."""
        progress, ends_at = self.progress, time.monotonic() + limit.total_seconds()
        running.add_done_callback(lambda _: progress.over.set())
        try:
            while not progress.over.wait(min(self._interval, ends_at - time.monotonic())):
                if time.monotonic() >= ends_at:
                    raise OutOfTime
                self._come_by()
            if self.conn.closed:
                raise OperationalError("the connection that held the lock is gone")
            return running.result()
        finally:
            try:
                with self.lock:  # A sync node may outlive its run, and must not save after it.
                    progress.abandoned = True
                    self._commit()
            finally:
                running.cancel()

    @property
    def _interval(self) -> float:
        return LINGER if self.progress.watched_closely else PULSE

    def _come_by(self) -> None:
        """A run whose node takes its time is looked in on less often, so nothing may linger."""
        progress = self.progress
        with self._access():
            if not progress.watched_closely:
                self.conn.execute("SELECT")
            progress.watched_closely, progress.saved_lately = progress.saved_lately, False
            self._commit()

    @contextmanager
    def _access(self) -> Generator[None, None, None]:
        try:
            with self.lock:
                if self.progress.abandoned:
                    raise OutOfTime
                yield
        finally:
            if self.conn.closed:  # LangGraph would start further tasks before it noticed.
                self.progress.over.set()

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Generator[Any, None, None]:
        with self._access():
            self._commit()
            yield Reader(self.conn)

    def _save(self, draft: drafts.Draft, *, may_linger: bool) -> None:
        with self._access():
            self.progress.saved_lately = True
            if may_linger and self.progress.watched_closely:
                self.progress.lingering += draft.inserts
            else:
                self._commit(*draft.inserts)

    def _commit(self, *inserts: drafts.Insert) -> None:
        """Where a checkpoint is refused, the outputs that lingered stay, to be saved without it."""
        drafts.commit(self.conn, [*self.progress.lingering, *inserts])
        self.progress.lingering.clear()

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self.progress.nothing_to_load:
            self.progress.nothing_to_load = False
            return None
        return super().get_tuple(config)

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any
    ) -> RunnableConfig:
        namespace, first = config["configurable"]["checkpoint_ns"], self.progress.first_checkpoint
        try:
            if self.asker and self.asker.is_within(namespace):
                self._require_answer_read()
            draft = drafts.Draft(self.serde)
            saved = draft.put(config, checkpoint, *args, **kwargs)
            self._save(draft, may_linger=self.takes_input and not (namespace or first.done()))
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
        draft = drafts.Draft(self.serde)
        draft.put_writes(config, writes, task_id, task_path)
        # A step's last output is followed at once by its checkpoint, and one commit does both.
        self._save(draft, may_linger=channels.isdisjoint({INTERRUPT, ERROR}))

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
