"""What reviewdash asks of an Agent Server, and the parts of its answers that it relies on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from http import HTTPStatus
from typing import Any, Literal

import httpx
from langgraph_sdk.client import SyncLangGraphClient
from langgraph_sdk.errors import APIStatusError, NotFoundError, UnprocessableEntityError
from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter

from approvals import rows
from approvals.runtime import Unavailable
from approvals.runtime.contact import Contact

TIMEOUT = 10.0  # Seconds for a request, well within the silence that costs a worker its lock.
# A request that got no answer may still be on its way, so the look at its effect must wait.
SETTLING = timedelta(seconds=10)
REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY)


class Refused(Exception):
    """The server works, and will not do this. Asking again would not help."""


class ServerThread(BaseModel):
    thread_id: str
    status: str
    updated_at: AwareDatetime
    metadata: dict[str, Any] | None = None

    @property
    def stamp(self) -> str:
        return f"{self.updated_at.timestamp():.6f}"


class Run(BaseModel):
    run_id: str
    assistant_id: str
    status: str
    error_message: str | None = None
    metadata: dict[str, Any] | None = None
    config: dict[str, Any] | None = None

    @property
    def tags(self) -> dict[str, Any]:
        """Some servers return a run's metadata, and others that of its config."""
        return {**(self.metadata or {}), **((self.config or {}).get("metadata") or {})}


class Question(BaseModel):
    id: str = ""
    value: Any = None
    response_schema: dict[str, Any] | None = None


class Task(BaseModel):
    name: str
    error: Any = None
    result: Any = None
    interrupts: list[Question] = []
    # A subgraph that was not read is given as its config.
    state: "State | dict[str, Any] | None" = Field(None, union_mode="left_to_right")


class Checkpoint(BaseModel):
    checkpoint_id: str | None = None


class State(BaseModel):
    values: Any = None
    next: list[str] = []
    tasks: list[Task]
    checkpoint: Checkpoint | None = None
    metadata: dict[str, Any] | None = None
    created_at: AwareDatetime | None = None

    @property
    def checkpoint_id(self) -> str:
        return (self.checkpoint and self.checkpoint.checkpoint_id) or ""


THREADS, RUNS = TypeAdapter(list[ServerThread]), TypeAdapter(list[Run])


class Server:
    """Whatever is wrong with the server, rather than with one request, is `Unavailable`."""

    def __init__(self, url: str, key: str, graph_id: str, contact: Contact) -> None:
        self.graph_id, self.contact = graph_id, contact
        # The SDK's own client would send LANGSMITH_API_KEY to any server that has no key set.
        http = httpx.Client(
            base_url=url, headers={"x-api-key": key} if key else {}, timeout=TIMEOUT
        )
        self.sdk = SyncLangGraphClient(http)

    @contextmanager
    def _asking(self, *, wait: timedelta = timedelta()) -> Iterator[None]:
        rows.query("SELECT")  # A silent session loses its lock.
        with self.contact.attempt():
            try:
                yield
            except httpx.HTTPStatusError as error:
                status = error.response.status_code
                if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    raise Unavailable(f"The server refuses the API key ({status}).") from None
                raise Unavailable(f"The server answered {status}.", wait=wait) from None
            except httpx.HTTPError as error:
                cause = str(error).rstrip(".") or type(error).__name__
                raise Unavailable(f"The server did not answer: {cause}.", wait=wait) from None
            except (ValueError, TypeError):
                raise Unavailable("The answer is not that of an Agent Server.", wait=wait) from None

    def thread(self, thread_id: str) -> ServerThread | None:
        with self._asking():
            try:
                return ServerThread.model_validate(self.sdk.threads.get(thread_id))
            except UnprocessableEntityError as error:
                cause = error.message.rstrip(".")
                raise Refused(
                    f"The server refuses this id, and may need a UUID: {cause}."
                ) from None
            except NotFoundError:
                # A proxy with no server behind it says the same, but cannot answer a search.
                self._search(limit=1)
                return None

    def has_threads(self) -> bool:
        with self._asking():
            return bool(self._search(limit=1))

    def state(self, thread_id: str) -> State:
        with self._asking():
            return State.model_validate(self.sdk.threads.get_state(thread_id, subgraphs=True))

    def runs(self, thread_id: str, limit: int) -> list[Run]:
        """Newest first."""
        with self._asking():
            return RUNS.validate_python(self.sdk.runs.list(thread_id, limit=limit))

    def create_thread(self, thread_id: str) -> None:
        self._change(
            lambda: self.sdk.threads.create(
                thread_id=thread_id, graph_id=self.graph_id, if_exists="do_nothing"
            )
        )

    def create_run(self, thread_id: str, assistant_id: str, **details: Any) -> None:
        self._change(
            lambda: self.sdk.runs.create(
                thread_id, assistant_id, multitask_strategy="reject", durability="sync", **details
            )
        )

    def _change(self, request: Callable[[], object]) -> None:
        with self._asking(wait=SETTLING):
            try:
                request()
            except APIStatusError as error:
                if error.status_code not in REFUSALS:
                    raise
                cause = str(error.body or error.message)
                raise Refused(
                    f"The server refused the run ({error.status_code}): {cause}"
                ) from None

    def _search(self, **query: Any) -> list[ServerThread]:
        found = self.sdk.threads.search(metadata={"graph_id": self.graph_id}, **query)
        return THREADS.validate_python(found)

    def pages(
        self, size: int, sort_by: Literal["created_at", "updated_at"], **query: Any
    ) -> Iterator[list[ServerThread]]:
        """The graph's threads, newest first, each once.

        Servers page by offset, so a thread that leaves the list moves a later one onto a page
        that has been read. Pages therefore overlap by one, and where they fail to, we step back.
        """
        offset = 0
        met: set[str] = set()
        while True:
            with self._asking():
                page = self._search(
                    limit=size, offset=offset, sort_by=sort_by, sort_order="desc", **query
                )
            if offset and not (page and page[0].thread_id in met):
                offset = max(0, offset - size)
                continue
            yield [one for one in page if one.thread_id not in met]
            met.update(one.thread_id for one in page)
            if len(page) <= 1:  # A page that is merely short may have met the server's own limit.
                return
            offset += len(page) - 1
