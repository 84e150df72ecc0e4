"""What a superuser might do to the rows of the `log` fixture, and the finding that each gives."""

from contextlib import contextmanager

from django.db import connection, transaction

A = "thread_id = 'a'"
CONTENT_OF_THE_VOTE = f"digest = (SELECT content_id FROM approvals_event WHERE {A} AND number = 3)"
COPY_EVENT = """
    INSERT INTO approvals_event (thread_id, number, type, outcome, actor, channel, at, hash)
    SELECT {}, {}, type, outcome, actor, channel, at, hash FROM approvals_event
    WHERE thread_id = 'a' AND number = 1"""
COPY_ROW = """
    CREATE TEMP TABLE copy ON COMMIT DROP AS SELECT * FROM approvals_{0} LIMIT 1;
    UPDATE copy SET id = gen_random_uuid(), {1}; INSERT INTO approvals_{0} SELECT * FROM copy"""
REMOVE_THREAD = f"""
    DELETE FROM approvals_content
    WHERE digest IN (SELECT content_id FROM approvals_event WHERE {A});
    DELETE FROM approvals_vote WHERE voter LIKE 'reviewer-_';
    DELETE FROM approvals_event WHERE {A};
    DELETE FROM approvals_approval WHERE {A}; DELETE FROM approvals_interrupt WHERE {A};
    DELETE FROM approvals_thread WHERE id = 'a'"""

TAMPERINGS = {
    **{
        f"UPDATE approvals_event SET {change} WHERE {A} AND number = 3": "event 3 .* was changed"
        for change in (
            *("actor = 'x'", "channel = 'api'", "outcome = 'reject'", "type = 'x'", "hash = 'x'"),
            *("at = at + interval '1 microsecond'", "approval_id = NULL", "content_id = NULL"),
        )
    },
    f"DELETE FROM approvals_event WHERE {A} AND number = 1": "'a': event 1 is missing",
    f"DELETE FROM approvals_event WHERE {A} AND number IN (3, 4)": "events 3 to 4 are missing",
    f"DELETE FROM approvals_event WHERE {A} AND number = 7": "'a': event 7 is missing",
    f"DELETE FROM approvals_event WHERE {A}": "events 1 to 7 are missing",
    COPY_EVENT.format("'a'", 8): "should end at event 7, and goes on to 8",
    COPY_EVENT.format("'a'", 0): "event 0 .* was inserted",
    COPY_EVENT.format("'aa'", 1): "Thread 'aa' is gone",
    COPY_EVENT.format("NULL", 3): "site's log: event 3 .* was changed",
    "UPDATE approvals_thread SET log_head = 'x'": "not the one that was recorded",
    "DELETE FROM approvals_thread WHERE id = 'a'": "Thread 'a' is gone",
    "DELETE FROM approvals_event WHERE thread_id IS NULL AND number = 2": "site's log: event 2 is",
    "DELETE FROM approvals_sitelog": "site's log: the chain should end at event 0",
    f"UPDATE approvals_content SET body = '{{' WHERE {CONTENT_OF_THE_VOTE}": "content .* changed",
    f"DELETE FROM approvals_content WHERE {CONTENT_OF_THE_VOTE}": "missing, and was not erased",
    "DELETE FROM approvals_content; UPDATE approvals_thread SET erased_at = now()": "not erased",
    "INSERT INTO approvals_content VALUES ('x', '', '')": "Content x belongs to no event",
    **{
        f"UPDATE approvals_approval SET {column} = {value} WHERE {A}": f"events on {column}\\.$"
        for column, value in {
            "status": "'rejected'",
            "decided_by": "'x'",
            "decided_at": "now()",
            "fields": "'not even JSON'",
            "edits": "'{}'",
            "amount": "1",
            "title": "'x'",
            "needs": "'[]'",
            "note": "'x'",
            "version": "1",
            "voters": "'{}'",
            "graph": "'x'",
            "escalated_to": "'x'",
        }.items()
    },
    "UPDATE approvals_approval SET status = 'approved', decided_at = now()": "'b': .* on status",
    f"UPDATE approvals_interrupt SET delivery = 'dropped' WHERE {A}": "on delivery",
    **{
        f"UPDATE approvals_vote SET {column} = {value}": f"its event on {column}\\.$"
        for column, value in {
            "voter": "'x'",
            "action": "'reject'",
            "note": "'x'",
            "groups": "'{finance}'",
            "channel": "'api'",
            "created_at": "now()",
        }.items()
    },
    COPY_ROW.format("approval", "position = 9"): "has no event that opens it",
    COPY_ROW.format("vote", "voter = 'x', user_id = NULL"): "by 'x' has no event",
    COPY_ROW.format("vote", "approval_id = gen_random_uuid()"): "belongs to no approval",
    "DELETE FROM approvals_approval WHERE thread_id = 'b'": "is gone, and has events",
    "DELETE FROM approvals_vote WHERE voter = 'reviewer-2'": "vote by 'reviewer-2' .* is gone",
}


def tamper(statements):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")
        for statement in statements.split(";"):
            cursor.execute(statement)


@contextmanager
def undone_afterwards():
    names = ("event", "content", "sitelog", "thread", "interrupt", "approval", "vote")
    tamper(";".join(f"CREATE TEMP TABLE old_{name} AS TABLE approvals_{name}" for name in names))
    yield
    undo = "DELETE FROM approvals_{0}; INSERT INTO approvals_{0} TABLE old_{0}; DROP TABLE old_{0}"
    tamper(";".join(map(undo.format, names)))
