"""Lets a program repeat a call whose reply it never got."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from approvals import rows, values
from approvals.errors import Invalid
from approvals.models import IdempotencyKey, User

KEPT_FOR = timedelta(hours=24)
SALT = "idempotency"

# A repeat that comes while the first call is under way waits here for its commit. Each call also
# deletes a few expired keys, which keeps the table small without a job.
CLAIM = """
    WITH swept AS (
        DELETE FROM approvals_idempotencykey WHERE id = ANY(ARRAY(
            SELECT id FROM approvals_idempotencykey WHERE created_at < %s AND key != %s
            ORDER BY created_at LIMIT 10 FOR UPDATE SKIP LOCKED)))
    INSERT INTO approvals_idempotencykey AS k (user_id, key, request, made, created_at)
    VALUES (%s, %s, %s, '{}', %s)
    ON CONFLICT (user_id, key) DO UPDATE
        SET request = excluded.request, made = '{}', created_at = excluded.created_at
        WHERE k.created_at < %s
    RETURNING id"""


@dataclass
class Claim:
    is_repeat: bool
    made: list[str]  # The ids of what the first call made, where its request does not give them.


@contextmanager
def claim(user: User, key: str, request: Any) -> Iterator[Claim]:
    """One transaction for the key and for the call's effect.

    A refused call is rolled back with its key, so it can be put right and sent again.
    """
    now = timezone.now()
    key = hashlib.sha256(key.encode()).hexdigest()
    # Keyed, or a copy of the table would let someone test guesses at an erased note.
    request = salted_hmac(SALT, values.fingerprint(request), algorithm="sha256").hexdigest()
    kept = IdempotencyKey.objects.filter(user=user, key=key)
    with transaction.atomic():
        if rows.query(CLAIM, now - KEPT_FOR, key, user.pk, key, request, now, now - KEPT_FOR):
            yield (first := Claim(is_repeat=False, made=[]))
            if first.made:
                kept.update(made=first.made)
        elif (earlier := kept.get()).request == request:
            yield Claim(is_repeat=True, made=earlier.made)
        else:
            raise Invalid("This Idempotency-Key was already used for a different request.")
