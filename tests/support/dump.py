"""Searches every row of every table, so that a table added later is searched too."""

from django.db import connection


def tables_holding(text, schemas=("reviewdash", "public")):
    """Whatever the case, and in bytea columns too."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT schemaname, tablename FROM pg_tables WHERE schemaname = ANY(%s)",
            [list(schemas)],
        )
        found = set()
        for schema, table in cursor.fetchall():
            cursor.execute(f'SELECT lower(t::text) FROM "{schema}"."{table}" t')
            dump = "\n".join(row for (row,) in cursor.fetchall())
            if text.lower() in dump or text.encode().hex() in dump:
                found.add(table)
    return found
