"""All that we change in LangGraph's private parts."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from langgraph.pregel import _loop
from langgraph.pregel._executor import BackgroundExecutor

from approvals.runtime.checkpointer import Saver
from approvals.runtime.loop import run_node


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


def apply() -> None:
    # Subgraphs inherit durability="sync". One compiled with checkpointer=False then waits for a
    # save that it never began, and raises AttributeError (langgraph 1.3.6).
    _loop.PregelLoop._put_checkpoint_fut = NothingToSave()  # type: ignore[assignment]
    _loop.BackgroundExecutor = SavingOnTheSpot  # type: ignore[attr-defined]
