"""Takes jobs from Procrastinate's queues, each queue with threads of its own."""

import asyncio
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import procrastinate

from approvals import jobs
from approvals.runtime import Runtime
from approvals.worker import sending, tending
from approvals.worker.connector import Connector
from approvals.worker.manager import Manager
from approvals.worker.outages import OUTAGES, guarded

logger = logging.getLogger(__name__)

HEARTBEAT = 2.0


class Queues:
    def __init__(self, slots: Mapping[str, int], runtimes: Mapping[str, Runtime]) -> None:
        self.slots = slots
        self.threads = {name: ThreadPoolExecutor(count, name) for name, count in slots.items()}
        self.runtimes = runtimes

    async def serve(self) -> None:
        """Until cancelled. After an outage, everything starts afresh."""
        while True:
            try:
                await self._serve_once()
            except (procrastinate.exceptions.ConnectorException, OSError, *OUTAGES) as error:
                logger.warning("The queue lost its database: %s", error.__cause__ or error)
            await asyncio.sleep(0.5)

    async def _serve_once(self) -> None:
        async with self._app().open_async() as app:
            workers = [
                asyncio.create_task(
                    app.run_worker_async(
                        name=name,
                        queues=[name],
                        concurrency=count,
                        delete_jobs="always",
                        fetch_job_polling_interval=1,
                        # Each NOTIFY wakes every listening session, so only runs listen.
                        listen_notify=name.startswith(jobs.RUNS),
                        update_heartbeat_interval=HEARTBEAT,
                        install_signal_handlers=False,
                        # Only the job is given up. Its thread works on, and `finish` waits for it.
                        shutdown_graceful_timeout=0.01,
                    )
                )
                for name, count in self.slots.items()
            ]
            try:
                await asyncio.wait(workers, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)

    def _app(self) -> procrastinate.App:
        app = procrastinate.App(connector=Connector({jobs.TO_SEND: sending.wake}))
        app.job_manager = Manager(app.connector)
        app.task(name=jobs.TEND, pass_context=True)(self._tend)
        # With no periodic task, a worker stops listening after a restart of Postgres.
        app.periodic(cron="* * * * *")(
            app.task(name="tidy", queue=jobs.CHORES, pass_context=True)(_tidy)
        )
        return app

    async def _tend(self, context: procrastinate.JobContext, /, thread_id: str) -> None:
        queue = context.job.queue
        work = partial(tending.tend, thread_id, self.runtimes, may_run=queue != jobs.LOOKS)
        await asyncio.get_running_loop().run_in_executor(self.threads[queue], guarded, work)

    def finish(self) -> None:
        for threads in self.threads.values():
            threads.shutdown(cancel_futures=True)


async def _tidy(context: procrastinate.JobContext, timestamp: int) -> None:
    """Our own rows say what is due, so the jobs that a dead worker held can simply go."""
    manager = context.app.job_manager
    for job in await manager.get_stalled_jobs(seconds_since_heartbeat=60):
        await manager.finish_job(job, procrastinate.jobs.Status.ABORTED, delete_job=True)
