import itertools
import threading
from contextlib import contextmanager

import pytest
from django.db import connection

from approvals import rows
from approvals.runtime.drafts import Draft
from approvals.runtime.local import stopping
from tests.crashes.shapes import effects


class Mishaps:
    """Makes something happen to the worker just before one of its writes to the database."""

    def __init__(self, lab):
        self.lab = lab

    @contextmanager
    def _before_write(self, number, mishap):
        count, lock, struck = itertools.count(), threading.Lock(), []

        def guard(write):
            def guarded(writer, *args, **kwargs):
                with lock:
                    if next(count) == number:
                        struck.append(number)
                        mishap()
                return write(writer, *args, **kwargs)

            return guarded

        with pytest.MonkeyPatch.context() as patch:
            for owner, name in [
                (Draft, "put"),
                (Draft, "put_writes"),
                (rows.Batch, "flush"),
            ]:
                patch.setattr(owner, name, guard(getattr(owner, name)))
            try:
                yield struck
            finally:
                with lock:  # The run may have ended while the mishap was still under way.
                    pass

    def die(self, number):
        """Work, and lose the connection before that write. False if there were fewer writes."""
        connection.ensure_connection()
        pid = connection.connection.info.backend_pid

        def hang_up():
            self.lab.saver.conn.execute("SELECT pg_terminate_backend(%s, 60000)", [pid])

        with self._before_write(number, hang_up) as struck:
            try:
                self.lab.work()
            except Exception:
                assert struck
                connection.close()
        return bool(struck)

    def drain(self, number):
        """Work, and be told to stop before that write."""
        try:
            with self._before_write(number, stopping.set) as struck:
                self.lab.work()
        finally:
            stopping.clear()
        return bool(struck)


@pytest.fixture
def mishaps(lab):
    effects.clear()
    return Mishaps(lab)


@pytest.fixture
def admin(lab):
    """`admin(threads.retry, thread_id)` does that, and then what it has made due."""

    def act(action, *args):
        action(*args, actor=lab.actor("admin"), reason="Checked with the bank.")
        lab.work()

    return act
