"""Session locks, which Postgres frees when their holder dies or falls silent."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.conf import settings
from django.db import connection

from approvals import rows
from reviewdash.db import cursors

KEY = "hashtextextended('reviewdash:' || {}, 0)"

TRY_LOCK = f"""
    SELECT CASE WHEN pg_try_advisory_lock({KEY.format("%s")})
        THEN set_config('idle_session_timeout', %s, false) END IS NOT NULL"""
UNLOCK = "SELECT pg_advisory_unlock_all(), set_config('idle_session_timeout', NULL, false)"
HELD = """
    SELECT classid::bigint << 32 | objid::bigint AS key, pid FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
EVICT = f"""
    WITH stuck AS MATERIALIZED (
        SELECT pid FROM pg_stat_activity JOIN ({HELD}) held USING (pid)
        WHERE usename = current_user AND wait_event_type = 'Client'
          AND state_change < now() - %s::interval
          AND key IN (SELECT {KEY.format("id")} FROM approvals_thread WHERE due_at <= now()))
    SELECT pg_terminate_backend(pid) FROM stuck"""


@contextmanager
def try_lock(name: str) -> Iterator[bool]:
    """On Django's connection, which therefore must not be closed or replaced meanwhile."""
    ((locked,),) = rows.query(TRY_LOCK, name, _silence())
    session: psycopg.Connection = connection.connection
    try:
        yield locked
    finally:
        if locked:
            try:
                cursors.run(session, UNLOCK, ())
            except psycopg.Error:
                session.close()  # It must never go back to the pool with the lock.


def evict_the_frozen() -> None:
    """No time-out ends a session that froze within a statement, or just after a pipeline."""
    rows.query(EVICT, _silence())


def _silence() -> str:
    return f"{settings.REVIEWDASH_SILENCE_LIMIT}s"
