"""A Postgres for one test process, and a quick way to empty it."""

import itertools
import subprocess
from functools import cached_property

import psycopg
from django.db import connection, transaction

from reviewdash.postgres import PrivatePostgres
from tests.support.processes import REVIEWDASH, clean_environment

# Tests kill processes, never the machine, so nothing needs to reach the disk.
QUICK = {"fsync": "off", "full_page_writes": "off"}
KEPT = ["django_migrations", "checkpoint_migrations", "django_content_type", "auth_permission"]


def quick_postgres(home):
    return PrivatePostgres(home, QUICK)


class Cluster:
    """Hands out new databases on a running Postgres, as URLs."""

    def __init__(self, postgres):
        self.postgres = postgres
        self._numbers = itertools.count()

    def new_database(self, *, migrated=True):
        name = f"site_{next(self._numbers)}"
        self.execute(
            f"CREATE DATABASE {name} TEMPLATE {self._template if migrated else 'template1'}"
        )
        return self.postgres.url(name)

    def execute(self, statement):
        with psycopg.connect(self.postgres.url(), autocommit=True) as conn:
            conn.execute(statement)

    @cached_property
    def _template(self):
        self.execute("DROP DATABASE IF EXISTS migrated")
        self.execute("CREATE DATABASE migrated")
        env = {**clean_environment(), "DATABASE_URL": self.postgres.url("migrated")}
        subprocess.run([*REVIEWDASH, "migrate", "-v0"], env=env, cwd=self.postgres.home, check=True)
        return "migrated"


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
