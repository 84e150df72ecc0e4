"""Pauses many threads, then decides them all at once while counting database connections."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.chaos.desk import Desk
from tests.support.processes import eventually

CLIENTS = 100
RUNNING = "SELECT count(*) FROM approvals_thread WHERE status = 'running'"
PENDING = "SELECT id::text, thread_id FROM approvals_approval"


class Burst:
    def __init__(self, plant, *, threads):
        self.plant, self.desk = plant, Desk(plant.site)
        self.thread_ids = [f"refund-{number}" for number in range(threads)]
        self.replies, self.most_connections, self.longest_queue = [], 0, 0

    def run(self, say):
        with ThreadPoolExecutor(CLIENTS) as clients:
            self._watch([clients.submit(self._start, one) for one in self.thread_ids])
            say(f"{len(self.thread_ids):,} threads are paused.")
            approvals, self.longest_queue = self.plant.sql(PENDING), 0
            began = time.monotonic()
            votes = [clients.submit(self.desk.vote, "api-1", "approve", *a) for a in approvals]
            self.replies = self._watch(votes)
            self.seconds = time.monotonic() - began

    def _start(self, thread_id):
        given = {"id": thread_id, "questions": ["first"], "seconds": 0}
        self.desk.start("default", thread_id, given)

    def _watch(self, requests):
        """Until all are answered and nothing runs."""

        def is_over():
            answered = all(request.done() for request in requests)
            ((running,),) = self.plant.sql(RUNNING)
            self.most_connections = max(self.most_connections, self.plant.connections())
            self.longest_queue = max(self.longest_queue, running)
            return answered and not running

        eventually(is_over, timeout=120 + len(requests), every=0.5)
        return [request.result() for request in requests]
