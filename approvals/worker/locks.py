"""Session locks, which Postgres frees when their holder dies or falls silent."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.db import connection

from approvals import rows

SILENCE = "50s"  # So that another worker has settled the thread within a minute.
KEY = "hashtextextended('reviewdash:' || {}, 0)"

TRY_LOCK = f"""
    SELECT CASE WHEN pg_try_advisory_lock({KEY.format("%s")}) THEN
        set_config('idle_session_timeout', '{SILENCE}', false)
        || set_config('idle_in_transaction_session_timeout', '{SILENCE}', false) END IS NOT NULL"""
UNLOCK = """
    SELECT pg_advisory_unlock_all(), set_config('idle_session_timeout', NULL, false),
        set_config('idle_in_transaction_session_timeout', NULL, false)"""
HELD = """
    SELECT classid::bigint << 32 | objid::bigint FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


@contextmanager
def try_lock(name: str) -> Iterator[bool]:
    """On Django's connection, which therefore must not be closed or replaced meanwhile."""
    ((locked,),) = rows.query(TRY_LOCK, name)
    session: psycopg.Connection = connection.connection
    try:
        yield locked
    finally:
        if locked:
            try:
                session.execute(UNLOCK)
            except psycopg.Error:
                session.close()  # It must never go back to the pool with the lock.
