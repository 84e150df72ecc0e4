"""A graph that the worker imports and runs itself."""

import logging
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.constants import START
from langgraph.errors import GraphDrained, UnknownInterruptError
from langgraph.pregel import Pregel
from langgraph.runtime import RunControl
from langgraph.types import Command

from approvals import durations, values
from approvals.config import Config
from approvals.models import Order, Thread
from approvals.runtime import Unavailable, calling, loading, loop, mends
from approvals.runtime.checkpointer import Saver, position
from approvals.runtime.inspecting import Inspection
from approvals.runtime.run import AnswerIgnored, OutOfTime, RunSaver
from approvals.services import runs
from approvals.snapshots import Cause, Continue, Deliver, Redo, Snapshot, Standing, Start, Step

logger = logging.getLogger(__name__)

# Set when the worker shuts down: runs then stop between two steps.
stopping = threading.Event()

CAUSES = {"input": Cause.RESTARTED, "update": Cause.UPDATED, "fork": Cause.UPDATED}
FIRST_AFTER = """
    SELECT metadata FROM checkpoints
    WHERE thread_id = %s AND checkpoint_ns = '' AND checkpoint_id > %s
    ORDER BY checkpoint_id LIMIT 1"""
LATEST_TURN = """
    SELECT metadata ->> 'requested_by' AS requested_by FROM checkpoints
    WHERE thread_id = %s AND checkpoint_ns = '' AND checkpoint_id > %s
      AND metadata ->> 'source' = 'input' ORDER BY checkpoint_id DESC LIMIT 1"""
NOT_CONFIGURABLE = re.compile(
    r"source|step|parents|writes|run_id|graph_id|requested_by|counters_.*|(langgraph|checkpoint|lc|ls)_.*"
)
IGNORED = (
    "The graph did not read the answer, so it was stopped before it could go on without it. "
    "Has the step that asked been renamed, or does it no longer ask?"
)


class LocalRuntime:
    def __init__(self, name: str, config: Config) -> None:
        self.name, self.settings = name, config.graph(name)
        try:
            self._load(config)
        except (Exception, SystemExit) as error:
            raise Unavailable(
                f"{self.settings.path} cannot be loaded: {_describe(error)}"
            ) from error
        if self.graph.context_schema and not self.settings.context:
            raise Unavailable(
                f"It declares the context {self.graph.context_schema.__name__}, which checkpoints "
                'do not keep. Add context = "file.py:name" to its config.'
            )
        graphs = _with_subgraphs(self.graph)
        self.has_breakpoints = any(
            g.interrupt_before_nodes or g.interrupt_after_nodes for g in graphs
        )
        self.version = values.fingerprint([sorted([*g.nodes, *g.channels]) for g in graphs])

    def _load(self, config: Config) -> None:
        settings, folder = self.settings, config.folder
        mends.apply()
        graph = loading.build_graph(settings.path, folder)
        self.serde = getattr(graph.checkpointer, "serde", None)
        self.is_sync = settings.call == "invoke" or (
            not settings.call and calling.is_sync(graph, _with_subgraphs(graph))
        )
        if settings.serializer:
            self.serde = loading.build(settings.serializer, folder)
        self.graph = graph.copy(
            {
                "checkpointer": None,
                "store": loading.build(settings.store, folder) if settings.store else graph.store,
                "interrupt_before_nodes": settings.interrupt_before or graph.interrupt_before_nodes,
                "interrupt_after_nodes": settings.interrupt_after or graph.interrupt_after_nodes,
            }
        ).validate()
        self.context = loading.find(settings.context, folder) if settings.context else None
        given = settings.configurable
        self.configurable = loading.find(given, folder) if isinstance(given, str) else given

    def look(self, thread: Thread) -> Snapshot:
        is_new = thread.order == Order.START and not (thread.position or thread.attempts)
        if is_new and not runs.has_checkpoint(thread.id):
            return Snapshot(Standing.GONE)  # Which spares a start the whole inspection.
        saver = Saver(self.serde)
        seen = self._inspect(thread.id, saver)
        if not thread.position or seen.position == thread.position:
            return replace(seen, requested_by="") if thread.position else seen
        known = thread.position.partition(":")[0]
        turn = saver.query(LATEST_TURN, thread.id, known)
        seen = replace(seen, requested_by=(turn[0]["requested_by"] or "").strip() if turn else "")
        if seen.cause is Cause.ANSWERED and (first := saver.query(FIRST_AFTER, thread.id, known)):
            return replace(seen, cause=CAUSES.get(first[0]["metadata"].get("source"), seen.cause))
        return seen

    def look_at_many(self, latest: Sequence[tuple[str, str]]) -> list[Snapshot | None]:
        """Given thread ids and their latest checkpoints' ids. None where one needs its own look."""
        saver = Saver(self.serde)
        fetched = saver.read_ahead(latest)
        return [self._inspect(one, saver) if one in fetched else None for one, _ in latest]

    def _inspect(self, thread_id: str, saver: Saver) -> Snapshot:
        try:
            inspection = Inspection(self.graph, saver, _config(thread_id, saver))
            seen = inspection.snapshot()
        except Exception as error:
            if saver.conn.closed:
                raise
            cause = f"Its checkpoint cannot be read by this graph: {_describe(error)}"
            return Snapshot(Standing.UNREADABLE, saver.positions.get(thread_id, ""), error=cause)
        updated = (inspection.root.state.metadata or {}).get("source") == "update"
        return replace(seen, inspection=inspection, cause=Cause.UPDATED if updated else seen.cause)

    def perform(self, thread: Thread, step: Step, basis: Snapshot) -> Snapshot:
        last: Inspection = basis.inspection
        if isinstance(step, Continue | Redo) and (danger := self._danger_in_going_on(basis, step)):
            return replace(basis, after_step=True, error=danger)
        asker = last.askers.get(step.pause.id) if isinstance(step, Deliver) else None
        takes_input = isinstance(step, Start) and START in self.graph.nodes
        is_new = isinstance(step, Start) and basis.standing is Standing.GONE
        saver = RunSaver(self.serde, asker, takes_input=takes_input, is_new=is_new)
        control = Draining()
        try:
            call = self._prepare(thread, step, last, saver, control)
            saver.watch(call.begin(sync=self.is_sync), self.settings.time_limit)
        except BaseException as error:
            if saver.conn.closed:  # The lock is gone. Whoever takes it next settles the thread.
                raise
            return self._after_error(thread, saver, error)
        if saver.progress.checkpoint_id and not call.paused:  # Which saves reading it again.
            reached = position(saver.progress.checkpoint_id)
            return Snapshot(Standing.FINISHED, reached, state=call.state, after_step=True)
        seen = self._after(thread)
        if control.drain_requested:  # LangGraph hides a subgraph's stop behind a sibling's pause.
            return _stopped(seen, saver)
        if isinstance(step, Deliver):
            ignored = asker is not None and not saver.progress.answer_read.is_set()
            if ignored or any(pause.id == step.pause.id for pause in seen.pauses):
                return replace(seen, error=IGNORED, unread=ignored)
        return seen

    def _danger_in_going_on(self, seen: Snapshot, step: Continue | Redo) -> str:
        pauses, sent = seen.pauses, step.sent if isinstance(step, Continue) else ()
        if any(pause.breakpoint and pause.id not in sent for pause in pauses):
            return "Going on would continue a breakpoint that nobody has approved."
        if isinstance(step, Redo):
            return ""
        if seen.inspection.router_failed:
            return "A router raised, and going on would skip its route. Use ask again."
        if step.unasked and self.has_breakpoints:
            return "The worker stopped, and a graph with breakpoints does not go on unasked."
        return next(
            (pause.hazard for pause in pauses if pause.hazard and pause.id not in step.sent), ""
        )

    def _prepare(
        self, thread: Thread, step: Step, last: Inspection, saver: RunSaver, control: RunControl
    ) -> calling.Call:
        try:
            context, configurable = self._provisions(thread, saver)
        except Exception as error:
            raise NotProvided(_describe(error)) from error
        earlier = {} if isinstance(step, Start) else _earlier_values(last)
        config = _config(thread.id, saver, earlier | configurable)
        config["metadata"] = {"graph_id": self.name, "requested_by": thread.requested_by}
        given: Any = None
        if isinstance(step, Start):
            given = step.input
        elif isinstance(step, Redo):
            saver.forget_unfinished(thread.id)
        elif isinstance(step, Deliver) and not step.pause.breakpoint:
            given = Command(resume={step.pause.id: step.reply})
            config["configurable"]["__pregel_strict_resume"] = True
        starts_entrypoint = isinstance(step, Start) and not saver.takes_input
        options = {"config": config, "context": context, "control": control}
        input_saved = saver.progress.first_checkpoint if starts_entrypoint else None
        return calling.Call(self.graph, given, options, input_saved)

    def _provisions(self, thread: Thread, saver: RunSaver) -> tuple[Any, dict[str, Any]]:
        if self.context is None and isinstance(self.configurable, dict):
            return None, self.configurable
        offered: dict[str, Any] = {"thread_id": thread.id, "requested_by": thread.requested_by}
        if "metadata" in loading.parameters(self.context) + loading.parameters(self.configurable):
            first = saver.query(FIRST_AFTER, thread.id, "")
            offered["metadata"] = first[0]["metadata"] if first else {}

        async def provide() -> tuple[Any, dict[str, Any]]:
            context = await loading.provide(self.context, offered)
            return context, dict(await loading.provide(self.configurable, offered))

        return RunSaver(None, None).watch(loop.submit(provide()), self.settings.time_limit)

    def _after(self, thread: Thread) -> Snapshot:
        return replace(self._inspect(thread.id, Saver(self.serde)), after_step=True)

    def _after_error(self, thread: Thread, saver: RunSaver, error: BaseException) -> Snapshot:
        seen = self._after(thread)
        match error:
            case GraphDrained():
                return _stopped(seen, saver)
            case UnknownInterruptError():  # Another program got there between our look and our run.
                return replace(self.look(thread), after_step=True, unread=True)
            case AnswerIgnored():
                return replace(seen, error=IGNORED, unread=True)
            case NotProvided():
                cause = f"Its context or configurable values could not be made: {error}"
                return replace(seen, error=cause, unread=saver.asker is not None)
            case OutOfTime():
                limit = durations.spell(self.settings.time_limit)
                nodes = " and ".join(seen.next) or "The run"
                return replace(seen, error=f"{nodes} ran past the time limit of {limit}.")
        # A traceback could quote a masked value.
        logger.warning(
            "The thread %r failed.", thread.id, exc_info=None if self.settings.mask else error
        )
        notes = " ".join(getattr(error, "__notes__", []))
        node = next(iter(re.findall(r"task with name '(.+?)'", notes) or seen.next), "The run")
        culprit = "The graph refused the input:" if node == "__start__" else f"{node} raised"
        return replace(seen, error=f"{culprit} {_describe(error)}")


class NotProvided(Exception):
    pass


class Draining(RunControl):
    """Stops a run between two steps once the worker is stopping."""

    @property
    def drain_requested(self) -> bool:
        return stopping.is_set()


def _with_subgraphs(graph: loading.Graph) -> list[loading.Graph]:
    below = (subgraph for _, subgraph in graph.get_subgraphs(recurse=True))
    return [graph, *(subgraph for subgraph in below if isinstance(subgraph, Pregel))]


def _earlier_values(last: Inspection) -> dict[str, Any]:
    """The scalars of the last run's config, which LangGraph keeps among the metadata."""
    metadata = last.root.state.metadata or {}
    built_in = (last.root.graph.config or {}).get("configurable", {})
    return {
        key: value
        for key, value in metadata.items()
        if key not in built_in and not NOT_CONFIGURABLE.fullmatch(key)
    }


def _stopped(seen: Snapshot, saver: RunSaver) -> Snapshot:
    unread = saver.asker is not None and not saver.progress.answer_read.is_set()
    return replace(seen, stopped=True, unread=unread)


def _config(
    thread_id: str, saver: Saver, configurable: dict[str, Any] | None = None
) -> RunnableConfig:
    """With the thread id alone: naming a checkpoint can run a step again with its old answer."""
    return {
        "configurable": {
            **(configurable or {}),
            "thread_id": thread_id,
            "__pregel_checkpointer": saver,
        }
    }


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
