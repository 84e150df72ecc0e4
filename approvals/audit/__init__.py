"""Checks the audit log against itself, against its seals and against the rows it speaks of."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

from django.db import connection, transaction

from approvals.audit import agreement, chains, digests, reading
from approvals.audit.digests import Digest


class Verification:
    """Iterate over `findings`. If there are none, `digest` vouches for the log."""

    def __init__(self, kept: Sequence[Digest] = ()) -> None:
        self.kept = kept
        self.digest = Digest()
        self.threads = 0

    def findings(self) -> Generator[str, None, None]:
        end = digests.settled_end()  # Before the snapshot, which must hold all events up to it.
        with _snapshot():
            yield from chains.site_flaws()
            for story in reading.stories():
                self.threads += 1
                for flaw in (*chains.thread_flaws(story), *agreement.flaws(story)):
                    yield f"Thread {story.thread.id!r}: {flaw}"
            yield from reading.strays()
            self.digest = yield from digests.check(self.kept, end)


@contextmanager
def _snapshot() -> Iterator[None]:
    """Each change commits with its events, so one snapshot never shows half of one."""
    with transaction.atomic(durable=True), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # Output may be paged.
        yield
