"""Keeps digests of the audit log in the database, so that a thread cannot vanish unnoticed."""

import time

from approvals.audit import digests
from approvals.models import Event, Seal

INTERVAL = 300  # Seconds.
MOST_EVENTS = 200_000  # In one seal, so that a worker that is catching up can stop soon.


def seal() -> bool:
    """Say whether there is more to do. Two workers that seal at once compute the same."""
    last, end = digests.last_sealed(), digests.settled_end()
    ids = Event.objects.filter(id__gt=last.last_id, id__lte=end).order_by("id").values_list("id")
    limit = ids[MOST_EVENTS - 1 :].first()
    digest = last.extended(limit[0] if limit else end)
    if digest != last:
        Seal.objects.bulk_create([Seal(**digest._asdict())], ignore_conflicts=True)
    return limit is not None


class Sealer:
    """A worker's round."""

    def __init__(self) -> None:
        self.due = time.monotonic()

    def __call__(self) -> None:
        if time.monotonic() >= self.due and not seal():
            self.due = time.monotonic() + INTERVAL
