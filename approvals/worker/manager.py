"""Spares the queue two of the three statements that Procrastinate runs for a job."""

from collections import deque
from collections.abc import Iterable

from procrastinate.connector import BaseConnector
from procrastinate.jobs import Job, Notification, Status
from procrastinate.manager import JobManager, NotificationCallback

MOST_FINISHED = 16
DELETE = "DELETE FROM procrastinate_jobs WHERE id = ANY(%(ids)s)"
QueueNames = tuple[str, ...]


class Manager(JobManager):
    def __init__(self, connector: BaseConnector) -> None:
        super().__init__(connector)
        self._announced: dict[QueueNames, deque[int]] = {}  # Since they were last found empty.
        self._last_taken: dict[QueueNames, int | None] = {}
        self._finished: list[int | None] = []

    async def listen_for_jobs(
        self, *, on_notification: NotificationCallback, queues: Iterable[str] | None = None
    ) -> None:
        key = tuple(queues or ())

        async def note(*, channel: str, notification: Notification) -> None:
            if key in self._announced:
                self._announced[key].append(notification["job_id"])
            await on_notification(channel=channel, notification=notification)

        await super().listen_for_jobs(on_notification=note, queues=key)

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        """Having taken the only job that came into an empty queue, we need not ask for another."""
        key = tuple(queues or ())
        emptied = list(self._announced.get(key, ())) == [self._last_taken.get(key)]
        job = None if emptied else await super().fetch_job(queues, worker_id)
        if job:
            self._last_taken[key] = job.id
        else:
            self._announced[key] = deque(maxlen=2)
        return job

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        """Nothing reads a job once it is taken, so finished ones can go together, and later."""
        self._finished.append(job.id)
        if len(self._finished) >= MOST_FINISHED:
            await self._delete_finished()

    async def update_heartbeat(self, worker_id: int) -> None:
        await self._delete_finished()
        await super().update_heartbeat(worker_id)

    async def unregister_worker(self, worker_id: int) -> None:
        await self._delete_finished()
        await super().unregister_worker(worker_id)

    async def _delete_finished(self) -> None:
        if self._finished:
            await self.connector.execute_query_async(DELETE, ids=self._finished)
            self._finished.clear()
