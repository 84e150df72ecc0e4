"""Spares a server or receiver that is in trouble, and tells admins about it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from approvals.runtime import Unavailable
from approvals.services import sightings

logger = logging.getLogger(__name__)

TOLERANCE = 3  # Failures in a row. A single one may be the fault of a single thread.
LONGEST_PAUSE = 8.0
NOTE_AGAIN = 1.0  # Seconds. Another worker may have noted something else since.


class Contact:
    """After a few failures, one call at a time gets through, however many threads wait."""

    def __init__(self, graph: str) -> None:
        self.graph = graph
        self._lock = threading.Lock()
        self._failures, self._problem = 0, ""
        self._trying = False
        self._next_try = self._next_note = 0.0

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """The block raises `Unavailable` where the other side fails."""
        on_trial = self._admit()
        try:
            yield
        except Unavailable as problem:
            self._note(str(problem))
            raise
        else:
            self._note("")
        finally:
            if on_trial:
                self._trying = False

    def _admit(self) -> bool:
        with self._lock:
            if self._failures < TOLERANCE:
                return False
            if self._trying or monotonic() < self._next_try:
                raise Unavailable(self._problem, unread=True)
            self._trying = True
            return True

    def _note(self, problem: str) -> None:
        with self._lock:
            is_news = problem != self._problem
            if problem and is_news:
                logger.warning("The decisions of %s wait. %s", self.graph, problem)
            self._failures, self._problem = self._failures + 1 if problem else 0, problem
            self._next_try = monotonic() + min(self._failures / 2, LONGEST_PAUSE)
        if is_news or monotonic() >= self._next_note:
            sightings.note_problem(self.graph, problem)
            self._next_note = monotonic() + NOTE_AGAIN
