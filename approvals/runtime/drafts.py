"""Collects what the stock saver would write, so that several saves can share one commit."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.base import SerializerProtocol

from reviewdash.db import cursors

MOST_MERGED = 40  # Rows. Each further count would be one more statement to prepare and keep.
ONE_ROW = re.compile(r"(?<=VALUES )\(.*?\)")
Insert = tuple[str, Sequence[Any]]


class Draft(PostgresSaver):
    """A saver without a connection, which is its own cursor."""

    def __init__(self, serde: SerializerProtocol) -> None:
        self.serde = serde
        self.inserts: list[Insert] = []

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Generator[Self, None, None]:  # type: ignore[override]
        yield self

    def execute(self, sql: str, params: Sequence[Any]) -> None:
        self.inserts.append((sql, params))

    def executemany(self, sql: str, many: Iterable[Sequence[Any]]) -> None:
        self.inserts += ((sql, params) for params in many)


def commit(conn: psycopg.Connection[Any], inserts: Sequence[Insert]) -> None:
    alike = defaultdict(list)
    for sql, params in inserts:
        alike[sql].append(params)
    # Within one statement, a row cannot be written and then replaced.
    may_replace = len(inserts) > 1 and Draft.UPSERT_CHECKPOINT_WRITES_SQL in alike
    if may_replace or len(inserts) > MOST_MERGED:
        with conn.pipeline(), psycopg.Cursor(conn) as cursor:
            for sql, params in inserts:
                cursor.execute(sql, params)
    elif inserts:
        merged = _merged(*((sql, len(many)) for sql, many in alike.items()))
        cursors.run(conn, merged, [*chain(*chain(*alike.values()))], kind=psycopg.RawCursor)


@lru_cache
def _merged(*counted: tuple[str, int]) -> str:
    """One statement that does each of the inserts for so many rows."""
    steps = (
        ONE_ROW.sub(", ".join([r"\g<0>"] * count), sql).strip().removesuffix(";")
        for sql, count in counted
    )
    return cursors.together(*steps, then="SELECT")
