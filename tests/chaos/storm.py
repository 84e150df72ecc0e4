"""Starts refunds and has people contradict each other on them, while blows fall.

The seed fixes each thread's plan and the order of the blows. It cannot fix their timing.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command

from tests.chaos import refunds
from tests.chaos.desk import VOTERS, Desk
from tests.chaos.plant import BLOWS
from tests.support.processes import PATIENCE

IN_FLIGHT = 80
PENDING = """
    SELECT a.id::text, a.thread_id, i.key, i.payload::json ->> 'question' FROM approvals_approval a
    JOIN approvals_interrupt i ON i.id = a.interrupt_id WHERE status = 'pending'"""
STATUSES = "SELECT status, count(*) FROM approvals_thread GROUP BY 1"
LOCK = "SELECT pg_advisory_xact_lock(hashtextextended('reviewdash:' || %s, 0))"


@dataclass(frozen=True)
class Plan:
    graph: str
    votes: dict[str, list[tuple[str, str]]]  # For each question, who votes how.
    meddled: bool  # Another program answers the first question while our decision is queued.

    @classmethod
    def draw(cls, rng):
        graph = rng.choices(["default", "idempotent", "hurried"], [9, 9, 2])[0]
        questions = ["first", "second"][: rng.choices([1, 2], [3, 1])[0]]
        meddled = len(questions) == 2 and rng.random() < 0.4
        votes = {}
        for question in questions:
            votes[question] = [("api-1", "approve"), ("api-2", "reject")]
            if rng.random() < 0.2:
                # An admin rejects whatever the thread asks by then, so only where it asks once.
                third = rng.choice(VOTERS[2 : 5 - len(questions)])
                votes[question].append((third, "reject" if third == "admin" else "approve"))
            rng.shuffle(votes[question])
        return cls(graph, votes, meddled)


class Storm:
    def __init__(self, plant, *, threads, blows, seed):
        self.plant, self.desk, self.rng = plant, Desk(plant.site), random.Random(seed)
        self.plans = {f"refund-{number}": Plan.draw(self.rng) for number in range(threads)}
        kinds = [*BLOWS, "kill a worker", "kill a worker"]
        self.schedule = [kinds[number % len(kinds)] for number in range(blows)]
        self.rng.shuffle(self.schedule)
        self.replies, self.interventions = [], {"retry": 0, "close": 0}
        self._unstarted, self._taken, self._jobs = list(self.plans)[::-1], set(), []
        self._last, self._last_at, self._at_rest = None, 0.0, False
        self._clients, self._hands = ThreadPoolExecutor(32), ThreadPoolExecutor(64)

    def run(self, say):
        with ThreadPoolExecutor(1) as fate:
            for number, kind in enumerate(self.schedule, 1):
                blow = fate.submit(self.plant.strike, kind, self.rng.uniform(0, 0.2))
                share = len(self.plans) * number // len(self.schedule)
                self._work_until(share, blow.done)
                blow.result()
                say(f"{share:>6,} threads: {kind}")
        self._come_to_rest()
        for _ in range(3):
            self._see_to_failures()
            self._come_to_rest()

    def _work_until(self, share, condition):
        while not (self._keep_busy(share) and condition()):
            time.sleep(0.3)

    def _keep_busy(self, share):
        """One round of work. True once that many threads have been started."""
        counts = dict(self.plant.sql(STATUSES))
        started = len(self.plans) - len(self._unstarted)
        room = IN_FLIGHT - started + sum(counts.get(s, 0) for s in ("finished", "failed", "closed"))
        for _ in range(min(room, share - started)):
            self._jobs.append(self._clients.submit(self._start, self._unstarted.pop()))
        for approval in self.plant.sql(PENDING):
            if approval not in self._taken:
                self._taken.add(approval)
                self._jobs.append(self._clients.submit(self._contest, *approval))
        for job in [job for job in self._jobs if job.done()]:
            self._jobs.remove(job)
            job.result()
        self._note_headway((started, counts, len(self.replies)))
        self._at_rest = not (self._jobs or counts.get("running") or counts.get("paused"))
        return started >= share

    def _note_headway(self, standing):
        if standing != self._last:
            self._last, self._last_at = standing, time.monotonic()
        assert time.monotonic() - self._last_at < PATIENCE, f"Nothing moves: {standing}"

    def _come_to_rest(self):
        self._work_until(len(self.plans), lambda: self._at_rest)

    def _start(self, thread_id):
        plan = self.plans[thread_id]
        given = {"id": thread_id, "questions": list(plan.votes), "seconds": 0.15}
        self.desk.start(plan.graph, thread_id, given)

    def _contest(self, approval_id, thread_id, key, question):
        plan = self.plans[thread_id]

        def vote():
            votes = [(*one, approval_id, thread_id) for one in plan.votes[question]]
            self.replies += list(self._hands.map(lambda one: self.desk.vote(*one), votes))

        if plan.graph == "hurried":  # So that the votes meet the deadline.
            time.sleep(1.8)
        if not (plan.meddled and question == "first" and self._meddle(thread_id, key, vote)):
            vote()

    def _meddle(self, thread_id, key, vote):
        """Holds the thread's lock, so that the decision is sure to be queued when it answers."""
        config = {"configurable": {"thread_id": thread_id}}
        url = self.plant.postgres.url()
        with suppress(psycopg.OperationalError), psycopg.connect(url) as conn:
            conn.execute(LOCK, [thread_id])
            vote()
            theirs = refunds.graph.copy({"checkpointer": PostgresSaver(conn)})
            if key in [asked.id for asked in theirs.get_state(config).interrupts]:
                theirs.invoke(Command(resume={key: refunds.OUTSIDE}), config, durability="sync")
            return True
        return False

    def _see_to_failures(self):
        """As the error tells an admin to: ask the bank, and retry only what it has not paid."""
        paid = {entry["thread"] for entry in self.plant.ledger()}
        for (thread_id,) in self.plant.sql(
            "SELECT id FROM approvals_thread WHERE status = 'failed'"
        ):
            action = "close" if thread_id in paid else "retry"
            done, page = self.desk.intervene(action, thread_id, "Checked with the bank.")
            assert done, page
            self.interventions[action] += 1
