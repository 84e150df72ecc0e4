"""A Postgres for one test process, and a quick way to empty it."""

from django.db import connection, transaction

from reviewdash.postgres import PrivatePostgres

# Tests kill processes, never the machine, so nothing needs to reach the disk.
QUICK = {"fsync": "off", "full_page_writes": "off"}
KEPT = ["django_migrations", "checkpoint_migrations", "django_content_type", "auth_permission"]


def quick_postgres(home):
    return PrivatePostgres(home, QUICK)


def empty_tables():
    """DELETE beats TRUNCATE on small tables. As a replica, no trigger or foreign key objects."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")
        cursor.execute(
            """
            SELECT string_agg(format('DELETE FROM %%I.%%I', schemaname, tablename), '; ')
            FROM pg_tables WHERE schemaname IN ('reviewdash', 'public') AND tablename <> ALL(%s)
            """,
            [KEPT],
        )
        cursor.execute(cursor.fetchone()[0])
