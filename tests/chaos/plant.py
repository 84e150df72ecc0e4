"""Postgres, two web processes and two workers, and the blows that can be dealt to them."""

import json
import os
import signal
import time
from contextlib import suppress
from typing import NamedTuple

import psycopg

from tests.chaos.refunds import LEDGER
from tests.support.database import quick_postgres
from tests.support.processes import eventually
from tests.support.site import REPOSITORY, Site

SILENCE = 6  # seconds
ENV = {
    "REVIEWDASH_WEB_PROCESSES": "2",
    "REVIEWDASH_SILENCE_LIMIT": str(SILENCE),
    "PYTHONPATH": str(REPOSITORY),
}
GRAPHS = {
    "default": "",
    "idempotent": "idempotent = true",
    "hurried": 'deadline = "2s"\non_deadline = "reject"',
}
GRAPH = """
[graphs.{name}]
path = "{path}"
approve = {{ approved = true, note = "$note" }}
reject = {{ approved = false, note = "$note" }}
{settings}
"""
OURS = "FROM pg_stat_activity WHERE application_name = 'reviewdash'"
READY = "SELECT count(*) FROM procrastinate_workers WHERE id > %s"


class Blow(NamedTuple):
    kind: str
    pid: int | None  # The worker that it hit, if it hit just one.
    began: float
    ended: float


class Plant:
    def __init__(self, folder, *, without=None, env=None):
        path = f"tests.chaos.sabotage:without_{without}" if without else "tests.chaos.refunds:graph"
        config = "".join(GRAPH.format(name=n, path=path, settings=s) for n, s in GRAPHS.items())
        self.postgres = quick_postgres(folder / "database")
        self.site = Site(folder, config, env=ENV | (env or {}), database_url=self.postgres.url())
        self.workers, self.blows = [], []

    def __enter__(self):
        try:
            self.postgres.start()
            self.site.start("--no-worker")
            self._hire(2)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.site.close()
        self.postgres.stop()

    def sql(self, query, params=None):
        def attempt():
            with suppress(psycopg.OperationalError):
                return [self.site.sql(query, params)]

        return eventually(attempt, every=0.2)[0]

    def connections(self):
        return self.sql(f"SELECT count(*) {OURS}")[0][0]

    def ledger(self):
        path = self.site.folder / LEDGER
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def _hire(self, count):
        ((last,),) = self.sql("SELECT coalesce(max(id), 0) FROM procrastinate_workers")
        self.workers += [self.site.start_worker() for _ in range(count)]
        eventually(lambda: self.sql(READY, [last])[0][0], every=0.3)

    def _next_payer(self):
        """The worker that makes the next payment, or any if none comes soon."""
        ledger, patience = self.site.folder / LEDGER, time.monotonic() + 20
        with ledger.open("a+") as entries:
            while not (entry := entries.readline()) and time.monotonic() < patience:
                time.sleep(0.02)
        payers = (one for one in self.workers if f'"pid": {one.pid},' in entry)
        return next(payers, self.workers[0])

    def strike(self, kind, delay):
        """Deal one blow, that long after a payment, and return once what it hit is back."""
        worker = self._next_payer()
        time.sleep(delay)
        began = time.time()
        BLOWS[kind](self, worker)
        self.blows.append(Blow(kind, worker.pid if "worker" in kind else None, began, time.time()))
        if worker.poll() is not None:
            assert kind in ("kill a worker", "stop a worker"), "A worker has exited by itself."
            self.workers.remove(worker)
            self._hire(1)

    def kill_worker(self, worker):
        worker.crash()

    def stop_worker(self, worker):
        assert worker.stop() == 0, "A worker did not stop cleanly."

    def freeze_worker(self, worker):
        worker.send_signal(signal.SIGSTOP)
        time.sleep(SILENCE + 3)
        worker.send_signal(signal.SIGCONT)

    def kill_web(self, worker):
        """All but the supervisor, which starts the web server again."""
        for pid in set(self.site.server.family()) - {self.site.server.pid}:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def kill_postgres(self, worker):
        self.postgres.stop(signal.SIGKILL)
        self.postgres.start()

    def cut_connections(self, worker):
        self.sql(f"SELECT pg_terminate_backend(pid) {OURS}")


BLOWS = {
    "kill a worker": Plant.kill_worker,
    "stop a worker": Plant.stop_worker,
    "freeze a worker": Plant.freeze_worker,
    "kill the web server": Plant.kill_web,
    "kill Postgres": Plant.kill_postgres,
    "cut all connections": Plant.cut_connections,
}
