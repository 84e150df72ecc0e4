"""Holds the dashboard's tables against the ledger, the checkpoints and what clients were told."""

import itertools
from collections import Counter, defaultdict
from statistics import median

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.rows import namedtuple_row

from tests.chaos import refunds

LAG = 2.0  # Seconds by which a node may begin after the connection under it was cut.
STATUS = {"approve": "approved", "reject": "rejected"}
THREADS = """
    SELECT id, graph, status, error, answered_elsewhere, (
        SELECT count(*) FROM approvals_event WHERE thread_id = t.id AND type = 'thread.recovered'
    ) AS recoveries FROM approvals_thread t"""
APPROVALS = """
    SELECT a.id::text, a.thread_id, i.payload::json ->> 'question' AS question,
        status, decided_by, note, delivery, ARRAY(
            SELECT type FROM approvals_event WHERE (thread_id, approval_id) = (a.thread_id, a.id)
              AND type IN ('decision.delivered', 'decision.dropped')) AS outcomes
    FROM approvals_approval a JOIN approvals_interrupt i ON i.id = a.interrupt_id"""
SETTLED = """
    SELECT extract(epoch FROM at)::float FROM approvals_event
    WHERE type IN ('thread.recovered', 'thread.failed')"""


class Evidence:
    def __init__(self, plant, thread_ids, replies):
        self.thread_ids, self.replies, self.blows = thread_ids, replies, plant.blows
        self.audit = plant.site.run("audit", "verify", check=False)
        self.payments, self.asked = defaultdict(list), defaultdict(list)
        for entry in plant.ledger():
            self.payments[entry["thread"]].append(entry)
        path = "-c search_path=reviewdash,public"
        with psycopg.connect(plant.postgres.url(), autocommit=True, options=path) as conn:
            cursor = conn.cursor(row_factory=namedtuple_row)
            self.threads = {row.id: row for row in cursor.execute(THREADS)}
            self.approvals = {row.id: row for row in cursor.execute(APPROVALS)}
            self.settled_at = [at for (at,) in conn.execute(SETTLED)]
            graph = refunds.graph.copy({"checkpointer": PostgresSaver(conn)})
            self.states = {
                one: graph.get_state({"configurable": {"thread_id": one}}) for one in self.threads
            }
        for approval in self.approvals.values():
            self.asked[approval.thread_id].append(approval)

    def decided_answers(self, thread):
        """What the graph should have been given, going by the dashboard's tables."""
        answers = {"first": refunds.OUTSIDE} if thread.answered_elsewhere else {}
        for one in self.asked[thread.id]:
            if one.delivery == "delivered":
                answers[one.question] = {"approved": one.status == "approved", "note": one.note}
        return answers

    def crash_between(self, first, second):
        """Whether a blow fell that could have kept the first payment from being recorded."""
        for blow in self.blows:
            if blow.kind in ("kill Postgres", "cut all connections"):
                hit = first["at"] < blow.ended + LAG
            else:
                fatal = blow.kind in ("kill a worker", "freeze a worker")
                hit = fatal and blow.pid in (first["pid"], second["pid"])
                hit = hit and first["at"] < blow.ended + LAG
            if hit and blow.began < second["at"]:
                return True
        return False


def every_thread_has_ended(facts):
    for thread_id in facts.thread_ids:
        thread = facts.threads.get(thread_id)
        if not thread or thread.status not in ("finished", "closed"):
            yield f"{thread_id}: {thread}"


def one_vote_wins_and_the_others_are_told_who(facts):
    winners = Counter(reply.approval_id for reply in facts.replies if reply.accepted)
    yield from (f"{one} accepted {count} votes" for one, count in winners.items() if count > 1)
    for reply in facts.replies:
        one = facts.approvals[reply.approval_id]
        if reply.accepted:
            if (one.status, one.decided_by) != (STATUS[reply.action], reply.voter):
                yield f"{reply} was acknowledged, but the approval is {one}"
        elif one.status != "withdrawn" and f"{one.status} by {one.decided_by}" not in reply.text:
            yield f"{reply.voter} was not told who decided {one}: {reply.text[-400:]}"


def every_decision_has_one_outcome(facts):
    for one in facts.approvals.values():
        if one.status != "withdrawn" and one.outcomes != [f"decision.{one.delivery}"]:
            yield str(one)


def nothing_was_paid_unless_approved(facts):
    for thread_id, payments in facts.payments.items():
        decided = facts.decided_answers(facts.threads[thread_id])
        if any(payment["answers"] != decided for payment in payments):
            yield f"{thread_id} was paid on {payments[0]['answers']}, and decided as {decided}"


def every_approved_refund_was_paid(facts):
    for thread in facts.threads.values():
        approved = [answer["approved"] for answer in facts.decided_answers(thread).values()]
        if approved and all(approved) and thread.id not in facts.payments:
            yield thread.id


def nothing_was_paid_twice(facts):
    """An idempotent graph's node may run again, but only after a crash, and on the record."""
    for thread_id, payments in facts.payments.items():
        thread = facts.threads[thread_id]
        pairs = list(itertools.pairwise(sorted(payments, key=lambda payment: payment["at"])))
        allowed = thread.recoveries if thread.graph == "idempotent" else 0
        if len(pairs) > allowed or not all(itertools.starmap(facts.crash_between, pairs)):
            yield f"{thread_id} of {thread.graph} was paid {len(payments)} times"


def approvals_agree_with_checkpoints(facts):
    for thread in facts.threads.values():
        state, decided = facts.states[thread.id], facts.decided_answers(thread)
        if state.values.get("answers") != decided:
            yield f"{thread.id} holds {state.values.get('answers')}, and was decided as {decided}"
        elif state.interrupts or (state.tasks and thread.status == "finished"):
            yield f"{thread.id} is {thread.status}, and still waits at {state.next}"


def the_audit_log_is_intact(facts):
    if facts.audit.returncode:
        yield facts.audit.stdout + facts.audit.stderr


CHECKS = (
    every_thread_has_ended,
    one_vote_wins_and_the_others_are_told_who,
    every_decision_has_one_outcome,
    nothing_was_paid_unless_approved,
    every_approved_refund_was_paid,
    nothing_was_paid_twice,
    approvals_agree_with_checkpoints,
    the_audit_log_is_intact,
)


def figures(facts):
    approvals = facts.approvals.values()
    repeated = [facts.threads[one].graph for one, paid in facts.payments.items() if paid[1:]]
    return {
        "threads": Counter(thread.status for thread in facts.threads.values()),
        "blows": Counter(blow.kind for blow in facts.blows),
        "votes": Counter("accepted" if one.accepted else "refused" for one in facts.replies),
        "decided by": Counter(one.decided_by or "nobody (withdrawn)" for one in approvals),
        "deliveries": Counter(one.delivery for one in approvals if one.decided_by),
        "refunds paid": len(facts.payments),
        "runs continued after a crash": sum(one.recoveries for one in facts.threads.values()),
        "refunds whose payment ran again": Counter(repeated),
        "seconds from a blow to a thread's being continued or failed": _delays(facts),
    }


def _delays(facts):
    delays = defaultdict(list)
    crashes = [
        one for one in facts.blows if one.kind not in ("stop a worker", "kill the web server")
    ]
    for at in facts.settled_at:
        if before := [blow for blow in crashes if blow.began < at]:
            delays[before[-1].kind].append(at - before[-1].began)
    return {kind: f"median {median(s):.1f}, most {max(s):.1f}" for kind, s in delays.items()}
