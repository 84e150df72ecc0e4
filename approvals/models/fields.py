"""Column types that the models share."""

from typing import TYPE_CHECKING, Any
from uuid import UUID

import uuid_utils.compat
from django.contrib.postgres.fields import ArrayField
from django.db import models

from approvals import values

if TYPE_CHECKING:
    AnyField = models.Field[Any, Any]
else:
    AnyField = models.Field


class ValueField(AnyField):
    """A plain value, stored with its types. See `approvals.values`."""

    empty_strings_allowed = False

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, text: str | None, *_: object) -> Any:
        return None if text is None else values.loads(text)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None and self.null else values.dumps(value)


class ExactNumberField(AnyField):
    """A Decimal with as many digits as it came with: 420.00 stays 420.00."""

    empty_strings_allowed = False

    def db_type(self, connection: object) -> str:
        return "numeric"


def text_array(**options: Any) -> "ArrayField[list[str], list[str]]":
    return ArrayField(models.TextField(**options), default=list, blank=True)


def new_id() -> UUID:
    """Ordered by time, so that indexes grow at one end, and known before the row is written."""
    return uuid_utils.compat.uuid7()


def one_of(field: str, choices: type[models.TextChoices], *more: str) -> models.CheckConstraint:
    allowed = models.Q(**{f"{field}__in": [*choices.values, *more]})
    return models.CheckConstraint(condition=allowed, name=f"%(class)s_{field}_is_known")
