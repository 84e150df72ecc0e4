"""One hash over all events up to some id, whichever chains they are in.

A chain shows that a thread's events are whole, and cannot show that a whole thread is gone. A
digest can. It is computed after the fact, so decisions share no lock for it.
"""

import hashlib
import heapq
import re
import time
from collections.abc import Generator, Sequence
from typing import NamedTuple, Self

from django.db.models import Max

from approvals import rows
from approvals.errors import Invalid
from approvals.models import Event, Seal

PATIENCE = 5  # Seconds to wait for transactions that are writing events.

# An INSERT takes this lock before it draws an id, and holds it until its outcome can be seen.
WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'approvals_event'::regclass AND mode = 'RowExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


class Digest(NamedTuple):
    last_id: int = 0
    events: int = 0
    hash: str = "0" * 64

    def __str__(self) -> str:
        return f"{self.last_id}-{self.events}-{self.hash}"

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([0-9]{1,18})-([0-9]{1,18})-([0-9a-f]{64})", text.strip().lower())
        if not found:
            raise Invalid(f"{text!r} is not a digest as `audit verify` prints them.")
        return cls(int(found[1]), int(found[2]), found[3])

    @classmethod
    def of(cls, seal: Seal | None) -> Self:
        return cls(seal.last_id, seal.events, seal.hash) if seal else cls()

    def extended(self, end: int) -> "Digest":
        """This digest, carried on over the events up to that id."""
        last_id, count, digest = self
        events = Event.objects.filter(id__gt=self.last_id, id__lte=end).order_by("id")
        for last_id, event_hash in events.values_list("id", "hash").iterator(2000):
            digest = hashlib.sha256(f"{digest} {last_id} {event_hash}".encode()).hexdigest()
            count += 1
        return Digest(last_id, count, digest)


def last_sealed() -> Digest:
    return Digest.of(Seal.objects.order_by("last_id").last())


def settled_end() -> int:
    """An id at or below which no event can yet appear. Ids are not committed in their order."""
    end: int = Event.objects.aggregate(end=Max("id", default=0))["end"]
    writers = set(rows.query(WRITERS))
    deadline = time.monotonic() + PATIENCE
    while writers := writers & set(rows.query(WRITERS)):
        if time.monotonic() > deadline:
            return last_sealed().last_id
        time.sleep(0.01)
    return end


def check(kept: Sequence[Digest], end: int) -> Generator[str, None, Digest]:
    """Yield what contradicts a seal or a kept digest, and return the digest as far as `end`."""
    seals = Seal.objects.order_by("last_id").iterator()
    claims = heapq.merge(
        ((Digest.of(seal), f"The seal of {seal.at:%F %T} UTC", True) for seal in seals),
        ((digest, f"The digest {digest}", False) for digest in sorted(kept)),
    )
    found, seals_hold = Digest(), True
    for claim, name, is_seal in claims:
        found = found.extended(claim.last_id)
        if found != claim and (seals_hold or not is_seal):  # All later seals break with the first.
            seals_hold &= not is_seal
            yield _contradiction(name, claim, found)
    return found.extended(end)


def _contradiction(name: str, claim: Digest, found: Digest) -> str:
    if claim.events == found.events:
        return f"{name} does not match: events that it covers were rewritten."
    return f"{name} covers {claim.events:,} events, and the log has {found.events:,} up to there."
