"""Reads from a thread's checkpoints what it waits for, and which task asks."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.types import RESUME
from langgraph.types import Interrupt, PregelTask

from approvals.dialects import Pause
from approvals.runtime import deploys, hazards
from approvals.runtime.checkpointer import IS_OUTPUT, Saver
from approvals.runtime.levels import BY_EDGE, Level, entered
from approvals.runtime.loading import Graph
from approvals.snapshots import Snapshot, Standing

QUESTIONS_ASKED = f"""
    SELECT checkpoint_ns, task_id, task_path, type, blob, EXISTS (
        SELECT FROM checkpoint_writes output
        WHERE (output.thread_id, output.checkpoint_ns, output.checkpoint_id, output.task_id)
            = (asked.thread_id, asked.checkpoint_ns, asked.checkpoint_id, asked.task_id)
          AND {IS_OUTPUT}) AS finished
    FROM checkpoint_writes asked WHERE thread_id = %s AND channel = '__interrupt__'"""


@dataclass(frozen=True)
class Asker:
    """The task that called `interrupt()`."""

    namespace: str
    task_id: str
    node: str
    finished: bool = False

    @property
    def path(self) -> tuple[str, ...]:
        parts = (part.partition(":")[0] for part in self.namespace.split("|"))
        return tuple(name for name in (*parts, self.node) if name and not name.isdigit())

    def is_within(self, namespace: str) -> bool:
        return not namespace or f"{self.namespace}|".startswith(f"{namespace}|")

    def is_under(self, task_id: str) -> bool:
        return task_id == self.task_id or task_id in self.namespace


class Inspection:
    def __init__(self, graph: Graph, saver: Saver, config: RunnableConfig) -> None:
        self.saver, self.config = saver, config
        self.thread_id = config["configurable"]["thread_id"]
        self.root = Level(graph, graph.get_state(config, subgraphs=True), saver)
        self.levels = list(self.root.and_below())
        self.askers: dict[str, Asker] = {}

    def snapshot(self) -> Snapshot:
        state = self.root.state
        if state.created_at is None:
            return Snapshot(Standing.GONE)
        seen = Snapshot(
            Standing.FINISHED,
            position=self.saver.positions[self.thread_id],
            state=state.values,
            saved_at=datetime.fromisoformat(state.created_at),
            requested_by=str((state.metadata or {}).get("requested_by") or "").strip(),
        )
        if mismatch := next(filter(None, map(deploys.mismatch, self.levels)), ""):
            return replace(seen, standing=Standing.UNREADABLE, error=mismatch)
        if not state.tasks:
            return seen
        pauses = self._pauses()
        waiting = {pause.path[0] for pause in pauses if pause.path}
        at_root_breakpoint = any(pause.breakpoint and not pause.path[1:] for pause in pauses)
        settled = at_root_breakpoint or all(
            task.result is not None or task.error or (task.name in waiting and self._waits(task))
            for task in state.tasks
        )
        errors = (f"{task.name} raised {task.error}" for task in self._tasks() if task.error)
        return replace(
            seen,
            standing=Standing.PAUSED if pauses and settled else Standing.MIDWAY,
            pauses=pauses,
            next=list(dict.fromkeys(self._unfinished())),
            past_error=next(errors, ""),
            lost_fields=deploys.lost_fields(self.root),
        )

    def _tasks(self) -> list[PregelTask]:
        """Innermost first."""
        return [task for level in reversed(self.levels) for task in level.state.tasks]

    def _unfinished(self) -> list[str]:
        """Those that merely wait for an answer count only where there are no others."""
        unfinished = [task for task in self._tasks() if task.result is None]
        return [task.name for task in [t for t in unfinished if not t.interrupts] or unfinished]

    def _waits(self, task: PregelTask) -> bool:
        """Several tasks may run one node, of which only some have got to their question."""
        return bool(task.interrupts) or any(task.id in one.namespace for one in self.breakpoints)

    @property
    def router_failed(self) -> bool:
        """Going on from here would end the run and skip the route."""
        return any(task.error and task.result is not None for task in self._tasks())

    def _pauses(self) -> list[Pause]:
        questions: dict[str, Pause] = {}
        for task in self.root.state.tasks:
            for interrupt in task.interrupts:
                if pause := self._question(task, interrupt):
                    questions[pause.id] = pause
        if not self.breakpoints:
            return list(questions.values())
        blocked = [replace(pause, hazard=hazards.BEHIND_BREAKPOINT) for pause in questions.values()]
        return [self._breakpoint(), *blocked]

    def _question(self, task: PregelTask, interrupt: Interrupt) -> Pause | None:
        asker = self._asker(task, interrupt)
        if asker and asker.finished:  # The root still lists what its subgraph has left behind.
            return None
        path = asker.path if asker else (task.name,)
        around = [level for level in self.levels if level.path == path[: len(level.path)]]
        if asker:
            self.askers[interrupt.id] = asker
        schema = interrupt.response_schema
        return Pause(
            id=interrupt.id,
            payload=interrupt.value,
            path=path,
            schema=schema if isinstance(schema, dict) else None,
            messages=next((level.messages for level in reversed(around) if level.messages), []),
            hazard=hazards.of_answering(asker.task_id if asker else None, self.levels),
        )

    def _asker(self, task: PregelTask, interrupt: Interrupt) -> Asker | None:
        """An id is a hash of the asking task's namespace and of how many answers that task has."""
        answered = sum(len(w[2]) for w in self.root.writes if w[:2] == (task.id, RESUME))
        own = f"{task.name}:{task.id}" + (f"|{answered}" if answered else "")
        if Interrupt.from_ns(None, own).id == interrupt.id:
            return Asker("", task.id, task.name)
        below = [one for one in self._askers_of.get(interrupt.id, []) if one.task_id != task.id]
        deepest = max(below, key=lambda one: len(one.namespace), default=None)
        return deepest if not deepest or deepest.namespace else replace(deepest, node=task.name)

    @cached_property
    def _askers_of(self) -> dict[str, list[Asker]]:
        """Each task that has passed a question up, at any depth, by the question's id."""
        names = {task.id: task.name for task in self._tasks()}
        found: dict[str, list[Asker]] = {}
        for row in self.saver.query(QUESTIONS_ASKED, self.thread_id):
            kind, _, node = row["task_path"].partition(", ")
            node = names.get(row["task_id"], node if kind.endswith(BY_EDGE) else "")
            asker = Asker(row["checkpoint_ns"], row["task_id"], node, row["finished"])
            for interrupt in self.saver.serde.loads_typed((row["type"], row["blob"])):
                found.setdefault(interrupt.id, []).append(asker)
        return found

    @cached_property
    def breakpoints(self) -> list[Level]:
        return [level for level in self.levels if self._is_at_breakpoint(level)]

    def _is_at_breakpoint(self, level: Level) -> bool:
        graph, state = level.graph, level.state
        before, after = graph.interrupt_before_nodes, graph.interrupt_after_nodes
        if not (before or after) or not state.tasks:
            return False
        if level.task_writes or any(map(entered, state.tasks)):
            return False
        if _names_any(before, state.tasks):
            return True
        if not after or not state.parent_config:
            return False
        parent = {**self.config["configurable"], **state.parent_config["configurable"]}
        return _names_any(after, graph.get_state({"configurable": parent}).tasks)

    def _breakpoint(self) -> Pause:
        """One pause for all of them, since any resume continues them all."""
        first = self.breakpoints[0]
        return Pause(
            id="breakpoint:" + "+".join(level.checkpoint_id for level in self.breakpoints),
            payload=first.state.values,
            path=(*first.path, first.state.tasks[0].name),
            breakpoint=True,
        )


def _names_any(nodes: Any, tasks: tuple[PregelTask, ...]) -> bool:
    return any(task.name != "__start__" and (nodes == "*" or task.name in nodes) for task in tasks)
