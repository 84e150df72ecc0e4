"""Many deciders at the same moment, across two web processes and two workers."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.chaos import checks
from tests.chaos.burst import CLIENTS, Burst
from tests.chaos.desk import Desk
from tests.chaos.plant import Plant
from tests.support.processes import eventually

CONTESTANTS = [
    ("api-1", "approve"),
    ("api-2", "reject"),
    ("browser", "approve"),
    ("admin", "reject"),
]
ASKED = "SELECT id::text FROM approvals_approval WHERE thread_id = %s"
DEADLINE_IS_HERE = "SELECT id FROM approvals_approval WHERE deadline <= now()"


def broken(plant, thread_ids, replies):
    facts = checks.Evidence(plant, thread_ids, replies)
    return [failure for check in checks.CHECKS for failure in check(facts)]


def test_of_reviewers_the_api_an_admin_and_a_deadline_one_wins_and_all_are_told(tmp_path):
    rng, replies = random.Random(1), []
    thread_ids = [f"refund-{number}" for number in range(8)]
    with Plant(tmp_path) as plant, ThreadPoolExecutor(8) as hands:
        desk = Desk(plant.site)
        for number, thread_id in enumerate(thread_ids):
            given = {"id": thread_id, "questions": ["first"], "seconds": 0}
            desk.start("default" if number else "hurried", thread_id, given)
            ((approval_id,),) = eventually(partial(plant.sql, ASKED, [thread_id]))
            if not number:
                eventually(partial(plant.sql, DEADLINE_IS_HERE))
            votes = [(*one, approval_id, thread_id) for one in rng.sample(CONTESTANTS * 2, 8)]
            replies += hands.map(lambda vote: desk.vote(*vote), votes)
        eventually(
            lambda: not plant.sql("SELECT id FROM approvals_thread WHERE status = 'running'")
        )
        assert broken(plant, thread_ids, replies) == []
    assert sum(reply.accepted for reply in replies) >= len(thread_ids) - 1


def test_a_burst_queues_within_the_pools(tmp_path):
    small = {"REVIEWDASH_POOL_SIZE": "4", "REVIEWDASH_CONCURRENCY": "2"}
    with Plant(tmp_path, env=small) as plant:
        burst = Burst(plant, threads=CLIENTS + 20)
        burst.run(print)
        assert broken(plant, burst.thread_ids, burst.replies) == []
        assert len(plant.ledger()) == len(burst.thread_ids)
        web, worker = 4 + 1, 2 + 11  # As docs/operations.md counts them.
        assert burst.most_connections <= 2 * web + 2 * worker
