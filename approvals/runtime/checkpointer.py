"""LangGraph's Postgres checkpointer, on the connection that holds the thread's lock.

A worker that has lost that connection has lost the lock with it, and can write no checkpoint.
"""

import hashlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import psycopg
from django.db import connection
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from psycopg.rows import DictRow, dict_row

from reviewdash.db import cursors

# `position` in SQL, for a row `c` of checkpoints.
POSITION = """c.checkpoint_id || ':' || coalesce((
    SELECT md5(string_agg(md5(w.blob), '' ORDER BY md5(w.blob) COLLATE "C"))
    FROM checkpoint_writes w
    WHERE (w.thread_id, w.checkpoint_ns, w.checkpoint_id) = (c.thread_id, '', c.checkpoint_id)
), '')"""

# For a row of checkpoint_writes: its task has run to its end, whatever it once asked.
IS_OUTPUT = "idx >= 0 AND channel <> '__error_source_node__'"

READ_AHEAD = f"""
    SELECT * FROM (
        {PostgresSaver.SELECT_SQL}
        JOIN unnest(%s::text[], %s::text[]) AS wanted(thread_id, checkpoint_id)
        USING (thread_id, checkpoint_id) WHERE checkpoint_ns = '' OFFSET 0
    ) found
    WHERE octet_length(checkpoint::text) + coalesce(pg_column_size(channel_values), 0)
        + coalesce(pg_column_size(pending_writes), 0) < 100000"""

# A task that has an error keeps no output either: after a router's, it would skip the route.
FORGET_UNFINISHED = """
    DELETE FROM checkpoint_writes WHERE thread_id = %s AND (checkpoint_id, task_id) IN (
        SELECT checkpoint_id, task_id FROM checkpoint_writes
        WHERE thread_id = %s AND checkpoint_id IN (
            SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = %s GROUP BY checkpoint_ns)
        GROUP BY checkpoint_id, task_id
        HAVING bool_and(idx < 0) OR bool_or(channel = '__error__'))
      OR (thread_id = %s AND channel = '__resume__' AND task_id LIKE '00000000-0000-0000-%%')
    RETURNING task_id"""


def position(checkpoint_id: str, writes: Iterable[bytes] = ()) -> str:
    """Where a thread stands. A node's second question changes the writes, not the checkpoint."""
    digests = "".join(sorted(map(_md5, writes)))
    return f"{checkpoint_id}:{digests and _md5(digests.encode())}"


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def set_up(conn: psycopg.Connection[Any]) -> None:
    PostgresSaver(conn).setup()


class Reader:
    """Takes a cursor's place where the stock saver reads."""

    def __init__(self, conn: psycopg.Connection[Any]) -> None:
        self.conn = conn

    def execute(self, sql: str, params: Any) -> Self:
        self.found: list[DictRow] = cursors.run(self.conn, sql, params, shape=dict_row)
        return self

    def __iter__(self) -> Iterator[DictRow]:
        return iter(self.found)

    def fetchone(self) -> DictRow | None:
        return next(iter(self), None)

    def fetchall(self) -> list[DictRow]:
        return self.found


class Saver(PostgresSaver):
    """Serves one look or one run. It remembers what it read, so that nothing is read twice."""

    conn: psycopg.Connection[Any]

    def __init__(self, serde: SerializerProtocol | None) -> None:
        connection.ensure_connection()
        super().__init__(connection.connection, serde=serde)
        self.loaded: dict[str, CheckpointTuple] = {}  # By checkpoint id.
        self.positions: dict[str, str] = {}  # By thread id.
        self._ahead: dict[str, DictRow] = {}

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Generator[Any, None, None]:
        with self.lock:
            yield Reader(self.conn)

    def query(self, sql: str, *params: Any) -> list[DictRow]:
        with self._cursor() as cursor:
            found: list[DictRow] = cursor.execute(sql, params).fetchall()
        return found

    def forget_unfinished(self, thread_id: str) -> None:
        """Drop the answers that LangGraph would replay. Its own cure, a fork, repeats the step."""
        self.query(FORGET_UNFINISHED, *[thread_id] * 4)

    def read_ahead(self, latest: Sequence[tuple[str, str]]) -> set[str]:
        """Fetch many threads' root checkpoints, given as thread and checkpoint id, in one query.

        Returns the threads that were fetched. Large checkpoints are left out, to bound memory,
        and so are those of older formats, which need a further query.
        """
        found = self.query(READ_AHEAD, *map(list, zip(*latest, strict=True)))
        self._ahead = {row["thread_id"]: row for row in found if row["checkpoint"]["v"] >= 4}
        return set(self._ahead)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if row := self._ahead.pop(config["configurable"]["thread_id"], None):
            return self._load_checkpoint_tuple(row)
        return super().get_tuple(config)

    def _load_checkpoint_tuple(self, value: DictRow) -> CheckpointTuple:
        if not value["checkpoint_ns"]:
            blobs = (write[3] for write in value["pending_writes"] or ())
            self.positions.setdefault(value["thread_id"], position(value["checkpoint_id"], blobs))
        saved = self.loaded[value["checkpoint_id"]] = super()._load_checkpoint_tuple(value)
        return saved
