"""Keeps watch on the checkpoint tables. One worker does so at a time, for all."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import closing

import psycopg

from approvals import config, rows
from approvals.runtime import Runtime, discovery, triggers
from approvals.worker import locks
from reviewdash import db

logger = logging.getLogger(__name__)

GATHERING = 0.2  # Seconds for which notifications are collected, to be sifted together.
RESCAN = 3.0  # The least time between two scans, where there are no triggers.
REPORT = 5.0


class Watch:
    def __init__(self, runtimes: Mapping[str, Runtime], stopping: threading.Event) -> None:
        self.runtimes, self.stopping = runtimes, stopping

    def keep(self) -> None:
        """Return at once where another worker keeps watch."""
        with locks.try_lock("\twatch") as ours:  # No thread id of ours begins like that.
            if ours:
                with closing(db.connect()) as listener:
                    listener.execute(f"LISTEN {triggers.CHANNEL}")
                    self._keep(listener)

    def _keep(self, listener: psycopg.Connection) -> None:
        while not self.stopping.is_set():
            notified = config.current().triggers and triggers.install()
            began = time.monotonic()
            self._scan(listener)
            # Scans take at most a fifth of the time, however many threads there are.
            next_scan = time.monotonic() + max(RESCAN, 4 * (time.monotonic() - began))
            while not self.stopping.is_set() and (notified or time.monotonic() < next_scan):
                self._sift_notified(listener, GATHERING)
                rows.query("SELECT")  # A silent session loses its lock.

    def _scan(self, listener: psycopg.Connection) -> None:
        scanned = found = 0
        reported, slow = time.monotonic(), False
        for ids in discovery.pages():
            if self.stopping.is_set():
                return
            found += discovery.sift(ids, self.runtimes)
            scanned += len(ids)
            self._sift_notified(listener, 0)  # A new pause does not wait for a long scan.
            if time.monotonic() - reported > REPORT:
                logger.info("Scanning: %d threads so far, %d of them newly found.", scanned, found)
                reported, slow = time.monotonic(), True
        if found or slow:
            logger.info("Scanned %d threads, and found %d that wait.", scanned, found)

    def _sift_notified(self, listener: psycopg.Connection, seconds: float) -> None:
        ids = sorted({notice.payload for notice in listener.notifies(timeout=seconds)})
        for start in range(0, len(ids), discovery.PAGE):
            discovery.sift(ids[start : start + discovery.PAGE], self.runtimes, touched=True)
