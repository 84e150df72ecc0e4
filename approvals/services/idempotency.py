"""Lets a program repeat a call whose reply it never got."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from approvals import rows, values
from approvals.errors import Invalid
from approvals.models import IdempotencyKey, User

KEPT_FOR = timedelta(hours=24)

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

T = TypeVar("T")


def once(user: User, key: str, request: Any, effect: Callable[[], T]) -> T | None:
    """Run `effect` and keep the key in one transaction. None means that it has run before.

    A refused call is rolled back with its key, so it can be put right and sent again.
    """
    now = timezone.now()
    key = hashlib.sha256(key.encode()).hexdigest()
    # Keyed, or a copy of the table would let someone test guesses at an erased note.
    request = salted_hmac(__name__, values.fingerprint(request), algorithm="sha256").hexdigest()
    with transaction.atomic():
        if rows.query(CLAIM, now - KEPT_FOR, key, user.pk, key, request, now, now - KEPT_FOR):
            return effect()
        if IdempotencyKey.objects.get(user=user, key=key).request != request:
            raise Invalid("This Idempotency-Key was already used for a different request.")
    return None
