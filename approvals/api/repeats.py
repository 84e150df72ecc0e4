"""The Idempotency-Key header."""

from collections.abc import Callable
from typing import TypeVar

from ninja import HeaderEx, P

from approvals.api.base import Body, Call
from approvals.services import idempotency

T = TypeVar("T")

Key = HeaderEx[
    str | None,
    P(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Any unique text. For 24 hours, a repeat of the call has no second effect.",
    ),
]


def once(
    request: Call,
    key: str | None,
    body: Body,
    effect: Callable[[], T],
    *,
    recall: Callable[[list[str]], T],
    ids: Callable[[T], list[str]] = lambda _: [],
) -> T:
    """Run `effect`, or on a repeat `recall`, which gets the `ids` of the first call's result."""
    if key is None:
        return effect()
    said = [request.path, {name: getattr(body, name) for name in body.model_fields_set}]
    with idempotency.claim(request.user, key, said) as claim:
        if claim.is_repeat:
            return recall(claim.made)
        result = effect()
        claim.made = ids(result)
    return result
