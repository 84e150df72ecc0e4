"""Runs the statements that a connection repeats all day, with the least work in Python."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.rows import RowFactory, tuple_row

MOST_KEPT = 100  # For each connection. psycopg keeps as many statements prepared.


def run(
    conn: psycopg.Connection[Any],
    sql: str,
    params: Sequence[Any] | Mapping[str, Any],
    *,
    kind: type[psycopg.Cursor[Any]] = psycopg.Cursor,
    shape: RowFactory[Any] = tuple_row,
) -> list[Any]:
    """Each statement has a cursor of its own, which keeps the adapters that it has looked up."""
    kept = vars(conn).setdefault("reviewdash_cursors", {})
    # psycopg knows a repeat only by the identity of its text.
    cursor, sql = kept.pop((sql, shape), None) or (kind(conn, row_factory=shape), sql)
    cursor.execute(sql, params, binary=True)
    found = cursor.fetchall() if cursor.rownumber is not None else []
    assert cursor.pgresult
    cursor.pgresult.clear()  # Neither the rows nor the parameters are to stay in memory.
    cursor._query = None
    kept[sql, shape] = cursor, sql
    if len(kept) > MOST_KEPT:
        del kept[next(iter(kept))]
    return found


@lru_cache(maxsize=256)
def together(*steps: str, then: str) -> str:
    """One statement for a `RawCursor`, since psycopg would parse a long one anew on each call."""
    named = ", ".join(f"w{number} AS ({sql})" for number, sql in enumerate(steps))
    numbers = count(1)
    return re.sub("%s", lambda _: f"${next(numbers)}", f"WITH {named} {then}")
