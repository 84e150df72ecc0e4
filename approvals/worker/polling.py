"""Finds the threads that have paused or moved on an Agent Server. One worker does so, for all."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from approvals import rows
from approvals.errors import Invalid
from approvals.models import Thread, ThreadStatus
from approvals.runtime import Unavailable
from approvals.runtime.server import ServerRuntime
from approvals.runtime.server_api import ServerThread
from approvals.services import runs, sightings
from approvals.services.sightings import Sighting
from approvals.worker import locks

logger = logging.getLogger(__name__)

POLL = 2.0  # Seconds between two requests for what has changed.
RESCAN = 60.0  # The least time between two listings of all that wait, which show deletions.
LATE_COMMITS = timedelta(seconds=5)  # A change can appear after one with a later time.
SMALL_PAGE, PAGE = 20, 100
OPEN = (ThreadStatus.RUNNING, ThreadStatus.PAUSED, ThreadStatus.FAILED)


class Poll:
    def __init__(self, runtime: ServerRuntime, stopping: threading.Event) -> None:
        self.graph, self.server, self.stopping = runtime.name, runtime.server, stopping
        self._since: datetime | None = None  # By the server's clock.
        self._recent: set[tuple[str, str]] = set()
        self._next_scan = 0.0

    def keep(self) -> None:
        """Return at once where another worker polls this graph."""
        with locks.try_lock(f"\tpoll {self.graph}") as ours:
            while ours and not self.stopping.is_set():
                with suppress(Unavailable):  # It shows as the graph's problem.
                    self.catch_up()
                    if time.monotonic() >= self._next_scan:
                        self.scan()
                rows.query("SELECT")  # A silent session loses its lock.
                self.stopping.wait(POLL)

    def catch_up(self) -> None:
        """Take in what has changed since the last call. The first one only marks the time."""
        changed: list[ServerThread] = []
        for page in self.server.pages(SMALL_PAGE, "updated_at"):
            fresh = [one for one in page if not self._since or one.updated_at >= self._since]
            self._sift([one for one in fresh if (one.thread_id, one.stamp) not in self._recent])
            changed += fresh
            if not self._since or len(fresh) < len(page) or self.stopping.is_set():
                break
        self._recent = {(one.thread_id, one.stamp) for one in changed}
        times = (one.updated_at - LATE_COMMITS for one in changed)
        self._since = max(times, default=self._since or datetime.min.replace(tzinfo=UTC))

    def scan(self) -> None:
        """Take in all that wait. One of ours that is not listed gets a look, which decides."""
        began = time.monotonic()
        ours = Thread.objects.filter(graph=self.graph, status__in=OPEN, due_at=None)
        unlisted = set(ours.values_list("id", flat=True))
        for page in self.server.pages(PAGE, "created_at", status="interrupted"):
            if self.stopping.is_set():
                return
            self._sift(page)
            unlisted -= {one.thread_id for one in page}
        sightings.look_again(unlisted)
        # Scans take at most a tenth of the time, however many threads there are.
        self._next_scan = time.monotonic() + max(RESCAN, 9 * (time.monotonic() - began))

    def _sift(self, listed: Sequence[ServerThread]) -> None:
        listed = [one for one in listed if one.status != "busy" and self._has_usable_id(one)]
        ids = [one.thread_id for one in listed]
        if not ids:
            return
        sightings.forget_unclaimed(ids)  # The server may keep its checkpoints beside ours.
        known = Thread.objects.only("graph", "status", "position").in_bulk(ids)
        new, moved = [], []
        for one in listed:
            thread, waits = known.get(one.thread_id), one.status == "interrupted"
            if thread is None:
                new += [Sighting(one.thread_id, self.graph, "", None)] if waits else []
            elif thread.graph != self.graph:
                self._warn(one, f"Its id is that of a thread of {thread.graph}.")
            elif not thread.position.startswith(one.stamp) and (
                thread.status in OPEN or (waits and thread.status == ThreadStatus.FINISHED)
            ):
                moved.append(thread.id)
        if moved:
            sightings.look_again(moved)
        if new:
            sightings.adopt(new)

    def _has_usable_id(self, listed: ServerThread) -> bool:
        try:
            runs.require_thread_id(listed.thread_id)
        except Invalid as flaw:
            self._warn(listed, str(flaw))
            return False
        return True

    def _warn(self, listed: ServerThread, cause: str) -> None:
        if listed.status == "interrupted":
            logger.warning("%s waits at %r, unseen. %s", self.graph, listed.thread_id, cause)
