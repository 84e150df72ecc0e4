"""All that we change in LangGraph's private parts."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from langgraph.checkpoint.serde.types import RESUME
from langgraph.errors import ParentCommand
from langgraph.pregel import _loop
from langgraph.pregel._executor import BackgroundExecutor
from langgraph.pregel._runner import PregelRunner
from langgraph.types import PregelExecutableTask

from approvals.runtime.checkpointer import Saver
from approvals.runtime.loop import run_node
from approvals.runtime.run import RunSaver

_stock_commit = PregelRunner.commit


class NothingToSave:
    def result(self) -> None:
        pass

    def __await__(self) -> Iterator[None]:
        return iter(())


class SavingOnTheSpot(BackgroundExecutor):
    """Our runs wait for each save, so the threads that LangGraph starts for them only cost time."""

    def submit(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Future[Any]:
        owner = getattr(fn, "__self__", None)  # The saver, or the loop that calls it.
        if kwargs or not isinstance(getattr(owner, "checkpointer", owner), Saver):
            return super().submit(run_node, fn, *args, **kwargs)
        saved: Future[Any] = Future()
        try:
            saved.set_result(fn(*args))
        except Exception as error:
            saved.set_exception(error)
            self.tasks[saved] = (False, True)  # To be raised as the run ends.
        return saved


def _commit(
    runner: PregelRunner, task: PregelExecutableTask, exception: BaseException | None
) -> None:
    """A task that hands over to its parent graph saves nothing, not even that it read an answer."""
    if isinstance(exception, ParentCommand) and RESUME in dict(task.writes):
        saver = task.config["configurable"].get("__pregel_checkpointer")
        if isinstance(saver, RunSaver):
            saver.progress.answer_read.set()
    _stock_commit(runner, task, exception)


def apply() -> None:
    # Subgraphs inherit durability="sync". One compiled with checkpointer=False then waits for a
    # save that it never began, and raises AttributeError (langgraph 1.3.6).
    _loop.PregelLoop._put_checkpoint_fut = NothingToSave()  # type: ignore[assignment]
    _loop.BackgroundExecutor = SavingOnTheSpot  # type: ignore[attr-defined]
    PregelRunner.commit = _commit  # type: ignore[method-assign, assignment]
