"""Fills an empty database with made-up approvals, by SQL, since a million real runs take hours.

The threads have no checkpoints, so they can be listed, searched and exported but never resumed.
What is made depends only on the arguments and the time.

To search for: "refund" is in half of the approvals, "cracked" in a tenth, "cust_77" in about five
and "refunds-1000" in one at most. The graph `contracts` and the person `legal-1` are rare.
"""

from django.apps import apps
from django.db import connection, transaction

from approvals.models import User

PEOPLE = {"reviewer": 20, "finance": 4, "ops": 3, "legal": 1, "requester": 5, "manager": 1}
GROUPS = ("finance", "ops", "legal")

# One row for each approval. Every table below is a projection of it.
PLAN = """
CREATE TEMP TABLE plan ON COMMIT DROP AS
SELECT n, id, graph, graph || '-' || n AS thread, created_at, amount, customer, reason, verb,
    team, quorum, status, overdue, requester, voters, note,
    CASE WHEN status <> 'pending' THEN least(created_at + wait, now()) END AS decided_at,
    format('{"action":"%%s","customer":"%%s","amount":"%%s","currency":"EUR","reason":"%%s"}',
        verb, customer, amount, reason) AS fields,
    format('[["%%s",%%s,"%%s"]]', team, quorum,
        CASE WHEN team = 'finance' THEN 'Amount is 1,000 or more' END) AS needs
FROM generate_series(1, %(count)s::int) n,
LATERAL (SELECT array_agg((hashint4extended(n, k) & 1048575) / 1048576::float8) AS r
    FROM generate_series(1, 8) k) dice,
LATERAL (SELECT
    now() - make_interval(secs => 86400.0 * %(days)s * (1 - n::float8 / %(count)s)) AS created_at,
    CASE WHEN r[1] < .5 THEN 'refunds' WHEN r[1] < .8 THEN 'orders' WHEN r[1] < .95 THEN 'payouts'
        WHEN r[1] < .9995 THEN 'deploys' ELSE 'contracts' END AS graph,
    round((5 * 400 ^ r[2])::numeric, 2) AS amount,
    'cust_' || floor(r[3] * (%(count)s / 5 + 1)) AS customer,
    (ARRAY['Arrived cracked', 'Wrong size', 'Charged twice', 'Never arrived', 'Changed their mind',
        'Late delivery', 'Missing parts', 'Goodwill after an outage', 'Not as described',
        'Cancelled before shipping'])[1 + floor(r[4] * 10)] AS reason,
    CASE WHEN r[5] < %(pending)s THEN 'pending' WHEN r[6] < .82 THEN 'approved'
        WHEN r[6] < .99 THEN 'rejected' ELSE 'withdrawn' END AS status,
    make_interval(secs => 30 * 3000 ^ r[7]) AS wait, r[7] > .97 AS overdue,
    'requester-' || 1 + n %% 5 AS requester OFFSET 0) a,
LATERAL (SELECT
    (overlay(md5(n::text) PLACING lpad(to_hex((date_part('epoch', created_at) * 1000)::bigint), 12,
        '0') || '7' FROM 1))::uuid AS id,
    rtrim(graph, 's') AS verb,
    CASE WHEN graph = 'deploys' THEN 'ops' WHEN graph = 'contracts' THEN 'legal'
        WHEN amount >= 1000 THEN 'finance' ELSE '' END AS team,
    CASE status WHEN 'rejected' THEN 'Outside the policy' WHEN 'withdrawn' THEN 'No longer asked'
        WHEN 'approved' THEN CASE WHEN n %% 5 = 0 THEN 'Checked the receipt' ELSE '' END
        ELSE '' END AS note OFFSET 0) b,
LATERAL (SELECT CASE team WHEN 'finance' THEN 2 ELSE 1 END AS quorum,
    CASE team WHEN '' THEN 20 WHEN 'finance' THEN 4 WHEN 'ops' THEN 3 ELSE 1 END AS size) c,
LATERAL (SELECT ARRAY(
    SELECT coalesce(nullif(team, ''), 'reviewer') || '-'
        || 1 + (floor(r[8] * size)::int + k) %% size
    FROM generate_series(1, CASE status WHEN 'approved' THEN quorum WHEN 'rejected' THEN 1 END) k
    ) AS voters) d"""

BALLOTS = """
CREATE TEMP TABLE ballots ON COMMIT DROP AS
SELECT n, k, overlay(id::text PLACING k::text FROM 15)::uuid AS id, id AS approval_id, voter,
    CASE status WHEN 'approved' THEN 'approve' ELSE 'reject' END AS action,
    CASE WHEN k = cardinality(voters) THEN note ELSE '' END AS note,
    array_remove(ARRAY[team], '') AS groups, thread,
    created_at + (decided_at - created_at) * k / cardinality(voters) AS at
FROM plan, unnest(voters) WITH ORDINALITY AS ballot(voter, k)"""

USER_ID = "(SELECT id FROM approvals_user WHERE username = {})"

# Each table's source, and its columns. Any other column gets the model's default.
TABLES = {
    "Thread": (
        "plan",
        {
            "id": "thread",
            "graph": "graph",
            "status": "CASE status WHEN 'pending' THEN 'paused' ELSE 'finished' END",
            "waiting_on": "CASE status WHEN 'pending' THEN '{review}' ELSE '{}'::text[] END",
            "state": "fields",
            "requested_by": "requester",
            "requester_id": USER_ID.format("requester"),
            "created_at": "created_at",
            "changed_at": "coalesce(decided_at, created_at)",
        },
    ),
    "Interrupt": (
        "plan",
        {
            "id": "id",
            "thread_id": "thread",
            "key": "md5(thread)",
            "path": "'{review}'",
            "dialect": "'configured'",
            "payload": "fields",
            "fingerprint": "encode(sha256(fields::bytea), 'hex')",
            "is_open": "status = 'pending'",
            "delivery": """CASE status WHEN 'pending' THEN '' WHEN 'withdrawn' THEN 'dropped'
                ELSE 'delivered' END""",
            "ended_at": "decided_at",
        },
    ),
    "Approval": (
        "plan",
        {
            **{name: name for name in ("id", "graph", "created_at", "fields", "amount", "needs")},
            **{name: name for name in ("overdue", "status", "decided_at", "note")},
            "interrupt_id": "id",
            "thread_id": "thread",
            "node": "'review'",
            "actions": "'{approve,reject}'",
            "editable": "'{amount}'",
            "title": "initcap(verb) || to_char(amount, ' FM9,990.00') || ' EUR to ' || customer",
            "currency": "'EUR'",
            "voters": 'ARRAY(SELECT unnest(voters) COLLATE "C" ORDER BY 1)',
            "vote_count": "cardinality(voters)",
            "audience": """CASE team WHEN '' THEN 'reviewers' ELSE 'group:' || team END || ARRAY(
                SELECT 'user:' || id FROM approvals_user
                WHERE username = ANY(voters || requester))""",
            "deadline": "CASE WHEN overdue THEN created_at + interval '18 hours' END",
            "decided_by": "coalesce(voters[cardinality(voters)], '')",
        },
    ),
    "Vote": (
        "ballots",
        {
            **{name: name for name in ("id", "approval_id", "voter", "groups", "action", "note")},
            "version": "1",
            "user_id": USER_ID.format("voter"),
            "channel": "'web'",
            "created_at": "at",
        },
    ),
    "SearchText": (
        """(WITH asked(n, id, text) AS (SELECT n, id,
                concat_ws(' ', thread, verb, customer, trim_scale(amount), 'EUR', reason) FROM plan)
            SELECT * FROM asked UNION ALL SELECT n, asked.id, concat_ws(' ', note, asked.text)
            FROM ballots JOIN asked USING (n) WHERE note <> ''
            ORDER BY 1) AS texts(n, id, text)""",
        {"approval_id": "id", "text": "lower(translate(text, '-_.', '   '))"},
    ),
}

# The events of each thread, with their contents, and then their hashes as `Event` computes them.
HAPPENINGS = """
CREATE TEMP TABLE happenings ON COMMIT DROP AS
SELECT *, row_number() OVER (PARTITION BY n ORDER BY step) AS number, md5(thread || step) AS salt,
    encode(sha256((md5(thread || step) || body)::bytea), 'hex') AS digest
FROM (
    SELECT n, thread, step, approval, type, outcome, actor, at, body,
        CASE actor WHEN 'system' THEN 'system' ELSE 'web' END AS channel
    FROM plan, LATERAL (VALUES
        (0, id, 'approval.created', '', 'system', created_at, format(
            '{"graph":"%s","node":"review","tool":"","fields":%s,"description":"",'
            '"actions":["approve","reject"],"editable":["amount"],"needs":%s}',
            graph, fields, needs)),
        (3, id, 'approval.decided', status, voters[cardinality(voters)], decided_at, NULL),
        (4, id, 'approval.withdrawn', status, 'system',
            CASE status WHEN 'withdrawn' THEN decided_at END, format('{"reason":"%s"}', note)),
        (5, id, 'decision.delivered', '', CASE WHEN voters <> '{}' THEN 'system' END,
            decided_at, NULL),
        (6, NULL, 'thread.finished', '', 'system', decided_at, NULL)
    ) AS event(step, approval, type, outcome, actor, at, body)
    WHERE actor IS NOT NULL AND at IS NOT NULL
    UNION ALL
    SELECT n, thread, k, approval_id, 'vote.cast', action, voter, at, format(
        '{"id":{"$uuid":"%s"},"version":1,"groups":%s,"note":"%s","edits":{},"value":null}',
        id, to_json(groups), note), 'web'
    FROM ballots) events"""

LOG = (
    HAPPENINGS,
    "CREATE INDEX ON happenings (n, number)",
    "ANALYZE happenings",
    """INSERT INTO approvals_content (digest, salt, body)
    SELECT digest, salt, body FROM happenings WHERE body IS NOT NULL""",
    """WITH RECURSIVE chain(n, number, hash) AS (
        SELECT n, 0::bigint, '' FROM plan
        UNION ALL
        SELECT h.n, h.number, encode(sha256(json_build_array(
            hash, thread, h.number, approval, type, outcome, actor, channel,
            to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"+00:00"'), digest
        )::text::bytea), 'hex')
        FROM chain JOIN happenings h ON (h.n, h.number) = (chain.n, chain.number + 1))
    INSERT INTO approvals_event
        (thread_id, number, approval_id, type, outcome, actor, channel, at, content_id, hash)
    SELECT thread, number, approval, type, outcome, actor, channel, at, digest, hash
    FROM chain JOIN happenings USING (n, number) ORDER BY n, number""",
    """UPDATE approvals_thread SET log_length = number, log_head = hash
    FROM (SELECT DISTINCT ON (thread_id) * FROM approvals_event
        ORDER BY thread_id DESC, number DESC) e
    WHERE e.thread_id = approvals_thread.id""",
)


def fill(count, *, pending=0.02, days=365, log=False):
    """Add `count` approvals, spread over the last `days`, of which the share `pending` is open.

    With `log`, each thread also gets a chain of events that `audit verify` accepts, which takes
    about three times as long. The database role must be a superuser.
    """
    _add_people()
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")  # Skips foreign key checks.
        cursor.execute("SET LOCAL work_mem = '256MB'")
        cursor.execute("SET LOCAL maintenance_work_mem = '512MB'")
        plan = {"count": count, "pending": pending, "days": days}
        cursor.execute(connection.ops.compose_sql(PLAN, plan))
        cursor.execute(BALLOTS)
        rebuild = _drop_indexes(cursor)
        for model, (source, columns) in TABLES.items():
            cursor.execute(_insert(apps.get_model("approvals", model), source, columns))
        for statement in (*(LOG if log else ()), *rebuild):
            cursor.execute(statement)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def _add_people():
    for kind, size in PEOPLE.items():
        groups = [kind] if kind in GROUPS else []
        rights = {"roles": ["reviewer" if groups else kind], "groups": groups}
        for number in range(1, size + 1):
            User.objects.get_or_create(username=f"{kind}-{number}", defaults=rights)


def _drop_indexes(cursor):
    """Building an index afterwards is quicker. Returns the statements that do so."""
    cursor.execute(
        """SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
        WHERE indrelid = ANY(%s::regclass[]) AND NOT indisunique""",
        [[f"approvals_{model.lower()}" for model in TABLES]],
    )
    indexes = dict(cursor.fetchall())
    cursor.execute(f"DROP INDEX {', '.join(indexes)}")
    return indexes.values()


def _insert(model, source, given):
    columns = dict(given)
    for field in model._meta.concrete_fields:
        if not (field.column in given or field.primary_key or field.generated or field.null):
            default = field.get_db_prep_save(field.get_default(), connection)
            columns[field.column] = connection.ops.compose_sql("%s", [default])
    names = ", ".join(map(connection.ops.quote_name, columns))
    selected = ", ".join(columns.values())
    return f"INSERT INTO {model._meta.db_table} ({names}) SELECT {selected} FROM {source}"
