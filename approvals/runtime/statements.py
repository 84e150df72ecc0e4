"""Collects the stock saver's writes, and commits them together."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver

from reviewdash.db import cursors

MOST_MERGED = 40  # Rows. Each further count would be one more statement to prepare and keep.
ONE_ROW = re.compile(r"(?<=VALUES )\(.*?\)")


class Statements(list[tuple[str, Any]]):
    """Takes a cursor's place."""

    def execute(self, sql: str, params: Any) -> None:
        self.append((sql, params))

    def executemany(self, sql: str, many: Iterable[Any]) -> None:
        self.extend((sql, params) for params in many)

    def commit(self, conn: psycopg.Connection[Any]) -> None:
        alike = defaultdict(list)
        for sql, params in self:
            alike[sql].append(params)
        # Within one statement, a row cannot be written and then replaced.
        may_replace = len(self) > 1 and PostgresSaver.UPSERT_CHECKPOINT_WRITES_SQL in alike
        if may_replace or len(self) > MOST_MERGED:
            with conn.pipeline(), psycopg.Cursor(conn) as cursor:
                for sql, params in self:
                    cursor.execute(sql, params)
        elif self:
            merged = _merged(*((sql, len(many)) for sql, many in alike.items()))
            cursors.run(conn, merged, [*chain(*chain(*alike.values()))], kind=psycopg.RawCursor)
        self.clear()


@lru_cache
def _merged(*inserts: tuple[str, int]) -> str:
    """One statement that does each of the inserts for so many rows."""
    steps = (
        ONE_ROW.sub(", ".join([r"\g<0>"] * count), sql).strip().removesuffix(";")
        for sql, count in inserts
    )
    return cursors.together(*steps, then="SELECT")
