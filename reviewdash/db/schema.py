"""Creating and upgrading tables, each kind on the search path that it needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from psycopg import sql

from reviewdash.db import SCHEMA, SESSION_SQL, connect_kwargs, session_params
from reviewdash.errors import SetupError

MIGRATION_LOCK = (0x72657669, 0x6D696772)  # "revi", "migr"


@contextmanager
def migration_lock() -> Iterator[None]:
    """Take turns with other processes that migrate, and create our schema."""
    with _plain_connection() as conn:
        # Polled: a statement that waits for the lock would deadlock with its holder's
        # CREATE INDEX CONCURRENTLY, which waits for every older statement to end.
        while not _ask(conn, "SELECT pg_try_advisory_lock(%s, %s)", MIGRATION_LOCK):
            conn.execute("SELECT pg_sleep(0.1)")
        _create_schema(conn)
        yield


@contextmanager
def only_our_schema() -> Iterator[None]:
    """Hide the users' tables, or another Django site's `django_migrations` passes for ours."""
    with connection.cursor() as cursor:
        cursor.execute(f"SET search_path = {SCHEMA}")
    try:
        yield
    finally:
        if connection.is_usable():
            with connection.cursor() as cursor:
                cursor.execute(SESSION_SQL, session_params())


def set_up_checkpoints(*, upgrade: bool) -> None:
    """Put the checkpoint tables where the users' own PostgresSaver looks for them."""
    with _plain_connection() as conn:
        # Existing tables are also another program's, and are upgraded only when asked.
        if upgrade or not _ask(conn, "SELECT to_regclass('checkpoints')"):
            from approvals.runtime import checkpointer  # Which takes a while to load.

            checkpointer.set_up(conn)


def require_tables() -> None:
    """Set up a new database, so that any command can be the first. Upgrade none unasked."""
    if is_current():
        return
    with migration_lock():  # whoever holds it may be about to finish the job
        applied, pending = _migrations()
    if pending and applied:
        raise SetupError("The database is from an earlier version: run `reviewdash migrate`.")
    call_command("migrate", keep_checkpoints=True, skip_checks=True, verbosity=0)


def is_current() -> bool:
    return not _migrations()[1]


def _migrations() -> tuple[int, int]:
    """How many are applied, and how many are pending."""
    with only_our_schema():
        executor = MigrationExecutor(connection)
        plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    return len(executor.loader.applied_migrations), len(plan)


def _create_schema(conn: psycopg.Connection[Any]) -> None:
    if _ask(conn, "SELECT to_regnamespace(%s)", [SCHEMA]):
        return
    with conn.transaction():
        if _ask(conn, "SELECT current_user") == SCHEMA:
            _keep_schema_off_the_roles_path(conn)
        conn.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(SCHEMA)))


def _keep_schema_off_the_roles_path(conn: psycopg.Connection[Any]) -> None:
    """For a role that has our schema's name, "$user" is about to mean our schema.

    The next `PostgresSaver.setup()` under that role would then create empty checkpoint tables
    there, in front of the real ones.
    """
    path = [name.strip() for name in _ask(conn, "SHOW search_path").split(",")]
    if '"$user"' in path:
        rest = ", ".join(name for name in path if name != '"$user"')
        conn.execute("SELECT set_config('search_path', %s, true)", [rest])
        pin = sql.SQL("ALTER ROLE CURRENT_USER IN DATABASE {} SET search_path FROM CURRENT")
        conn.execute(pin.format(sql.Identifier(conn.info.dbname)))


def _plain_connection() -> psycopg.Connection[Any]:
    """A connection with the search path that the users' own programs get."""
    return psycopg.connect(**connect_kwargs(), autocommit=True)


def _ask(conn: psycopg.Connection[Any], query: str, params: Any = None) -> Any:
    return conn.execute(query, params).fetchall()[0][0]
