"""The inbox's address, and its choice of several approvals."""

from collections.abc import Iterable
from uuid import UUID

from django.http import QueryDict

from approvals import values
from approvals.errors import Invalid
from approvals.queries.inbox import AGES, SORTS, VIEWS, Filters
from approvals.services.bulk import MOST_ITEMS


def filters(query: QueryDict) -> Filters:
    given = {name: values.printable(query.get(name, "")).strip() for name in vars(Filters())}
    for name, known in (("view", VIEWS), ("sort", SORTS), ("age", AGES)):
        given[name] = given[name].lower()
        if given[name] and given[name] not in known:
            raise Invalid(f"The {name} must be one of: {', '.join(known)}.", field=name)
    return Filters(**{name: text for name, text in given.items() if text})


def versions(items: Iterable[str]) -> dict[UUID, int]:
    """Each item reads "id:version"."""
    try:
        found = {UUID(key): int(version) for key, version in (item.split(":") for item in items)}
    except ValueError:
        raise Invalid("The selection cannot be read. Select the approvals again.") from None
    if not 0 < len(found) <= MOST_ITEMS:
        raise Invalid(f"Select between 1 and {MOST_ITEMS} approvals.")
    return found
