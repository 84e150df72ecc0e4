"""Holds a request until its thread comes to rest.

Each web process has one connection that listens for threads coming to rest. A request starts to
watch before it writes, so no notification can slip in between its commit and its wait. A
notification is only a hint to look again: the thread's row says how things stand.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import psycopg
from django.db import OperationalError, connection

from approvals import jobs
from reviewdash import db

LONGEST_WAIT = 60  # seconds
MOST_WAITS = 48  # Each holds one of the process's 64 threads, and pages need the rest.
RETRY_AFTER = 0.5  # seconds

logger = logging.getLogger(__name__)
T = TypeVar("T")


class Watch:
    """What one request has heard since it began."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._ends = time.monotonic() + seconds
        self._thread_id: str | None = None
        self._heard: set[str | None] = set()
        self._news = threading.Condition()

    def hear(self, thread_id: str | None) -> None:
        """None stands for any thread."""
        with self._news:
            if thread_id is None or self._thread_id in (None, thread_id):
                self._heard.add(thread_id)
                self._news.notify()

    def cut_short(self) -> None:
        self._ends = time.monotonic()
        self.hear(None)

    def follow(
        self, thread_id: str, state: T, read: Callable[[], T], busy: Callable[[T], bool]
    ) -> T:
        """Read the state afresh at each hint, until it is no longer busy or time is up."""
        self._thread_id = thread_id
        waiting = self.seconds > 0
        while waiting and busy(state):
            connection.close()  # Back to the pool.
            self._await_hint({thread_id, None})
            waiting = time.monotonic() < self._ends
            with suppress(OperationalError):  # The write is committed, so the reply is no error.
                state = read()
        return state

    def _await_hint(self, hints: set[str | None]) -> None:
        with self._news:
            self._news.wait_for(lambda: hints & self._heard, self._ends - time.monotonic())
            self._heard.clear()


class Listener:
    """Started by the first wait, and so after the server has forked."""

    def __init__(self) -> None:
        self._watches: set[Watch] = set()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self._closed = False

    def admit(self, watch: Watch) -> bool:
        with self._lock:
            if self._closed or len(self._watches) >= MOST_WAITS:
                return False
            self._watches.add(watch)
            if not self._thread:
                self._thread = threading.Thread(target=self._run, name="waiting", daemon=True)
                self._thread.start()
            return True

    def dismiss(self, watch: Watch) -> None:
        with self._lock:
            self._watches.discard(watch)

    def close(self) -> None:
        """The process is about to stop. A reply now is better than a cut connection later."""
        with self._lock:
            self._closed = True
            for one in self._watches:
                one.cut_short()

    def stop(self) -> None:
        if self._thread:
            self._stopping.set()
            self._thread.join()
            self._thread = None
            self._stopping.clear()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._listen()
            except psycopg.Error as error:
                logger.debug("Not listening for threads at rest: %s", error)
                self._tell(None)  # The pool may still reach the database, so waits poll meanwhile.
                self._stopping.wait(RETRY_AFTER)

    def _listen(self) -> None:
        with db.connect() as conn:
            conn.execute(f"LISTEN {jobs.AT_REST}")
            self._tell(None)  # Whatever came to rest until now went unheard.
            while not self._stopping.is_set():
                for notification in conn.notifies(timeout=RETRY_AFTER):
                    self._tell(notification.payload)

    def _tell(self, thread_id: str | None) -> None:
        with self._lock:
            for one in self._watches:
                one.hear(thread_id)


listener = Listener()


@contextmanager
def watch(seconds: float) -> Iterator[Watch]:
    """Enter before the write. Past the cap, a wait ends at once, as if its time were up."""
    wanted = Watch(min(seconds, LONGEST_WAIT))
    try:
        yield wanted if seconds > 0 and listener.admit(wanted) else Watch(0)
    finally:
        listener.dismiss(wanted)
