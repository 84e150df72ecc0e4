"""Procrastinate's worker on our connector and manager, with polls too rare to hide a lost job."""

import asyncio
import threading
from contextlib import suppress

import procrastinate
import pytest

from approvals import jobs, rows
from approvals.worker import manager
from approvals.worker.connector import Connector
from tests.support.processes import eventually

NEVER = 3600
LEFT = "SELECT FROM procrastinate_jobs"
LISTENING = "SELECT FROM pg_stat_activity WHERE query LIKE 'LISTEN %%#runs%%' AND state = 'idle'"


class Queue(Connector):
    def __init__(self):
        super().__init__({})
        self.fetches, self.done, self.may_work = 0, [], threading.Event()
        self.may_work.set()

    def _execute(self, query, arguments):
        found = super()._execute(query, arguments)
        self.fetches += "fetch_job" in query
        return found

    def put(self, *names, priority=0):
        batch = rows.Batch()
        jobs.defer(batch, *(jobs._job(jobs.RUNS, name, priority) for name in names))
        batch.flush()

    def start(self, heartbeat=NEVER):
        self.thread = threading.Thread(target=asyncio.run, args=[self._serve(heartbeat)])
        self.thread.start()
        eventually(lambda: self.fetches and rows.query(LISTENING))

    def stop(self):
        if self.thread.is_alive():
            self.may_work.set()
            self.serving.get_loop().call_soon_threadsafe(self.serving.cancel)
            self.thread.join()

    async def _serve(self, heartbeat):
        self.serving = asyncio.current_task()
        app = procrastinate.App(connector=self)
        app.job_manager = self.manager = manager.Manager(self)
        app.task(name=jobs.TEND)(self._work)
        async with app.open_async():
            with suppress(asyncio.CancelledError):
                await app.run_worker_async(
                    queues=[jobs.RUNS],
                    delete_jobs="always",
                    fetch_job_polling_interval=NEVER,
                    abort_job_polling_interval=NEVER,
                    update_heartbeat_interval=heartbeat,
                    install_signal_handlers=False,
                )

    async def _work(self, thread_id):
        self.done.append(thread_id)
        await asyncio.to_thread(self.may_work.wait)


@pytest.fixture
def queue(transactional_db):
    rows.query("DELETE FROM procrastinate_jobs")
    yield (served := Queue())
    served.stop()


def test_jobs_that_come_one_by_one_take_one_fetch_each(queue):
    queue.start()
    for number in range(5):
        queue.put(str(number))
        eventually(lambda number=number: str(number) in queue.done)
        eventually(lambda: not any(queue.manager._announced.values()))  # It is idle again.
    queue.stop()
    assert queue.fetches == 1 + 5
    assert not rows.query(LEFT)


def test_an_urgent_job_does_not_hide_those_that_waited_before_the_worker_began(queue):
    queue.put("a", "b")
    queue.may_work.clear()
    queue.start()
    queue.put("urgent", priority=1)
    queue.may_work.set()
    eventually(lambda: sorted(queue.done) == ["a", "b", "urgent"])


def test_a_flood_is_worked_off_and_leaves_few_rows(queue):
    names = [str(number) for number in range(3 * manager.MOST_FINISHED + 1)]
    queue.start()
    queue.put(*names)
    eventually(lambda: queue.done == names and len(rows.query(LEFT)) == 1)


def test_a_finished_job_is_gone_by_the_next_heartbeat(queue):
    queue.start(heartbeat=0.05)
    queue.put("a")
    eventually(lambda: queue.done and not rows.query(LEFT))
