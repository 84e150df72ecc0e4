"""Triggers on the checkpoint tables that say which thread another program has written to.

They only NOTIFY. They change no data, and need no rights of the program that fires them.
"""

import psycopg
from django.db import DatabaseError, connection, transaction

from approvals import rows

CHANNEL = "reviewdash_touched"
TRIGGER = "reviewdash_notify"
TABLES = ("checkpoints", "checkpoint_writes")

# A full queue or a long payload would fail the other program's commit, so neither is risked.
FUNCTION = f"""
    CREATE OR REPLACE FUNCTION reviewdash.notify_touched() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE touched text := coalesce(NEW.thread_id, OLD.thread_id);
    BEGIN
        IF pg_catalog.octet_length(touched) < 4000
                AND pg_catalog.pg_notification_queue_usage() < 0.25 THEN
            PERFORM pg_catalog.pg_notify('{CHANNEL}', touched);
        END IF;
        RETURN NULL;
    END $$"""
CREATE = f"""
    CREATE TRIGGER {TRIGGER} AFTER INSERT OR UPDATE OR DELETE ON {{table}} FOR EACH ROW
    WHEN (pg_catalog.current_setting('reviewdash.own', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION reviewdash.notify_touched()"""
WITHOUT_TRIGGER = f"""
    SELECT name FROM unnest(%s::text[]) AS name WHERE NOT EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = to_regclass(name) AND tgname = '{TRIGGER}')"""


def install() -> bool:
    """Whether the triggers are in place. Without the right to create them, they are not."""
    try:
        for (table,) in rows.query(WITHOUT_TRIGGER, list(TABLES)):
            _alter(FUNCTION, CREATE.format(table=table))
    except DatabaseError as error:
        refusals = psycopg.errors.InsufficientPrivilege, psycopg.errors.LockNotAvailable
        if not isinstance(error.__cause__, refusals):
            raise
        return False
    return True


def remove() -> None:
    _alter("DROP FUNCTION IF EXISTS reviewdash.notify_touched() CASCADE")


def _alter(*statements: str) -> None:
    with transaction.atomic(), connection.cursor() as cursor:
        # The other program's writes queue behind us while we wait for the table.
        cursor.execute("SET LOCAL lock_timeout = '100ms'")
        for statement in statements:
            cursor.execute(statement)
