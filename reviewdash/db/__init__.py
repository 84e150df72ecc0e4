"""The database backend, and the same session for connections made outside Django."""

from typing import Any

import psycopg
from django.conf import settings
from django.db import connection

SCHEMA = "reviewdash"

# The triggers on the checkpoint tables skip sessions that set `reviewdash.own`.
# The users' own search path follows ours, because their checkpoint tables are on it.
# A process that freezes inside a transaction must not keep a thread's row locked.
SESSION_SQL = """
    SELECT set_config('reviewdash.own', 'on', false),
           set_config('idle_in_transaction_session_timeout', %s, false),
           set_config('search_path', concat_ws(', ', 'reviewdash', nullif(reset_val, '')), false)
    FROM pg_settings WHERE name = 'search_path'
"""


def session_params() -> list[str]:
    return [f"{settings.REVIEWDASH_SILENCE_LIMIT}s"]


def connect_kwargs() -> dict[str, Any]:
    """Arguments for psycopg that reach the site's database. Follow them with `configure`."""
    django_only = {"context", "cursor_factory"}
    return {k: v for k, v in connection.get_connection_params().items() if k not in django_only}


def configure(conn: psycopg.Connection[Any]) -> None:
    """Make a new connection one of ours. Fits a pool's `configure`."""
    conn.execute(SESSION_SQL, session_params())
    conn.commit()


def connect() -> psycopg.Connection[Any]:
    """One of our connections outside the pool, in autocommit: for LISTEN, say."""
    conn = psycopg.connect(**connect_kwargs(), autocommit=True)
    configure(conn)
    return conn


def grow_pool(size: int) -> None:
    """Let this process hold at least that many connections."""
    options = connection.settings_dict["OPTIONS"]["pool"]
    options["max_size"] = max(options["max_size"], size)
    connection.pool.resize(options["min_size"], options["max_size"])  # type: ignore[attr-defined]


def close_pool() -> None:
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]
