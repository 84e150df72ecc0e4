"""A fault of LangGraph that would break users' graphs here."""

from collections.abc import Iterator

from langgraph.pregel._loop import PregelLoop


class NothingToSave:
    def result(self) -> None:
        pass

    def __await__(self) -> Iterator[None]:
        return iter(())


def apply() -> None:
    # Subgraphs inherit durability="sync". One compiled with checkpointer=False then waits for a
    # save that it never began, and raises AttributeError (langgraph 1.3.6).
    PregelLoop._put_checkpoint_fut = NothingToSave()  # type: ignore[assignment]
