"""Holds a request until its thread comes to rest.

Each web process has one connection that listens for threads coming to rest. A request starts to
watch before it writes, so no notification can slip in between its commit and its wait. Where a
notification does not say enough, or may have been missed, the request reads the thread's row.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from django.db import OperationalError, connection

from approvals import rests
from approvals.models import Interrupt, Thread, ThreadStatus
from approvals.queries import states
from approvals.rests import Rest
from reviewdash import db

LONGEST_WAIT = 60  # seconds
MOST_WAITS = 48  # Each holds one of the process's 64 threads, and pages need the rest.
RETRY_AFTER = 0.5  # seconds

logger = logging.getLogger(__name__)


class Watch:
    """What one request has heard since it began."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._ends = time.monotonic() + seconds
        self._thread_id: str | None = None
        self._heard: dict[str, Rest] = {}
        self._in_doubt = False
        self._news = threading.Condition()

    def hear(self, rest: Rest | None) -> None:
        """None says that any thread may have come to rest."""
        with self._news:
            if rest is None:
                self._in_doubt = True
            elif self._thread_id in (None, rest.thread_id):
                self._heard[rest.thread_id] = rest
            else:
                return
            self._news.notify()

    def cut_short(self) -> None:
        self._ends = time.monotonic()
        self.hear(None)

    def follow(self, thread: Thread, interrupt: Interrupt | None = None) -> None:
        """Keep both up to date, until the thread no longer runs or time is up."""
        self._thread_id = thread.id
        waiting = self.seconds > 0
        while waiting and thread.status == ThreadStatus.RUNNING:
            connection.close()  # Back to the pool.
            rest = self._await_news(thread.id)
            waiting = time.monotonic() < self._ends
            if not (rest and rest.update(thread, interrupt)):
                with suppress(OperationalError):  # The write is committed, so this is no error.
                    states.refresh(thread, interrupt)

    def _await_news(self, thread_id: str) -> Rest | None:
        with self._news:
            left = self._ends - time.monotonic()
            self._news.wait_for(lambda: self._in_doubt or thread_id in self._heard, left)
            rest = None if self._in_doubt else self._heard.get(thread_id)
            self._heard, self._in_doubt = {}, False
        return rest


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
            conn.execute(f"LISTEN {rests.CHANNEL}")
            self._tell(None)  # Whatever came to rest until now went unheard.
            while not self._stopping.is_set():
                for notification in conn.notifies(timeout=RETRY_AFTER):
                    self._tell(Rest.parse(notification.payload))

    def _tell(self, rest: Rest | None) -> None:
        with self._lock:
            for one in self._watches:
                one.hear(rest)


listener = Listener()


@contextmanager
def watch(seconds: float) -> Iterator[Watch]:
    """Enter before the write. Past the cap, a wait ends at once, as if its time were up."""
    wanted = Watch(min(seconds, LONGEST_WAIT))
    try:
        yield wanted if seconds > 0 and listener.admit(wanted) else Watch(0)
    finally:
        listener.dismiss(wanted)
