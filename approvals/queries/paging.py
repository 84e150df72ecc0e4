"""Keyset paging: a page starts from a row's sort keys, so the last is as quick as the first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet

from approvals import values
from approvals.errors import Invalid
from approvals.queries.planning import planned_afresh

Row = TypeVar("Row", bound=Model)

PAGE_SIZE = 50
COUNT_CAP = 1000


@dataclass(frozen=True)
class Page(Generic[Row]):
    items: list[Row]
    next_cursor: str | None
    previous_cursor: str | None


@planned_afresh()
def page(
    queryset: QuerySet[Row], order: Sequence[str], cursor: str | None = None, limit: int = PAGE_SIZE
) -> Page[Row]:
    """`order` names fields or annotations, as in ("-created_at", "-id"), and ends in the id.

    NULL sorts as the greatest value, as it does in an index.
    """
    assert order[-1].lstrip("-") in ("id", "pk")
    signer = signing.Signer(salt=f"cursor:{','.join(order)}", sep=".")

    def cursor_from(row: Row, *, back: bool) -> str:
        keys = [getattr(row, key.lstrip("-")) for key in order]
        return signer.sign_object(values.dumps([back, keys]))

    try:
        back, keys = values.loads(signer.unsign_object(cursor)) if cursor else (False, None)
    except (signing.BadSignature, UnicodeError):
        raise Invalid("The cursor is not one that this list gave out.", field="cursor") from None

    walk = [key[1:] if key[0] == "-" else f"-{key}" for key in order] if back else order
    found: list[Row] = []
    for stretch in _beyond(queryset.model, walk, keys) if keys else [Q()]:
        if len(found) <= limit:
            found += queryset.filter(stretch).order_by(*walk)[: limit + 1 - len(found)]
    items, more = found[:limit], len(found) > limit
    if back and not more:
        return page(queryset, order, None, limit)
    if back:
        items.reverse()
    return Page(
        items,
        next_cursor=cursor_from(items[-1], back=False) if more else None,
        previous_cursor=cursor_from(items[0], back=True) if keys and items else None,
    )


def _beyond(model: type[Model], order: Sequence[str], keys: Sequence[Any]) -> Iterator[Q]:
    """The rows after these keys, nearest first, in stretches that are each one range of an index.

    Joined by OR, they would have Postgres read the index from its start.
    """
    names = [key.lstrip("-") for key in order]
    nullable = {field.attname for field in model._meta.fields if field.null}
    for depth in reversed(range(len(order))):
        tied = Q(**dict(zip(names[:depth], keys, strict=False)))
        name, key = names[depth], keys[depth]
        if order[depth][0] == "-":
            yield tied & Q((f"{name}__isnull", False) if key is None else (f"{name}__lt", key))
        elif key is not None:
            yield tied & Q((f"{name}__gt", key))
            if name in nullable:
                yield tied & Q((f"{name}__isnull", True))


@planned_afresh()
def count_up_to(queryset: QuerySet[Any], cap: int = COUNT_CAP) -> int:
    """One more than the cap, where there are more."""
    return queryset.order_by().values("pk")[: cap + 1].count()


def capped_count(queryset: QuerySet[Any], cap: int = COUNT_CAP) -> str:
    """How many there are, for people: "37", or "1,000+"."""
    count = count_up_to(queryset, cap)
    return f"{cap:,}+" if count > cap else f"{count:,}"
