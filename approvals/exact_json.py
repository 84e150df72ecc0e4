"""Reads JSON that people and programs send, without rounding a number or guessing at a key."""

import json
from collections import Counter
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn

from approvals import values
from approvals.errors import Invalid

LONGEST_NUMBER = 100  # characters
LARGEST_EXPONENT = 300  # within a float's range


def parse(text: str | bytes, name: str) -> Any:
    """A number that int cannot carry into a checkpoint stays a Decimal, until `with_floats`."""
    try:
        parsed = json.loads(
            text,
            object_pairs_hook=_object,
            parse_float=_decimal,
            parse_int=_whole,
            parse_constant=_constant,
        )
    except RecursionError:
        raise Invalid(f"{name} is nested more than {values.MAX_DEPTH} levels deep.") from None
    except ValueError as error:
        raise Invalid(f"{name} is not valid JSON: {error}.") from None
    values.require_storable(parsed, name)
    return parsed


def with_floats(value: Any) -> Any:
    """The value as `json.loads` gives it, for where no field says which type is wanted."""
    if isinstance(value, dict):
        return {key: with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_floats(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise Invalid(f"The key {key[:100]!r} is given twice.")
    return members


def _decimal(digits: str) -> Decimal:
    if len(digits) > LONGEST_NUMBER:
        raise Invalid(f"A number is longer than {LONGEST_NUMBER} digits.")
    try:
        if abs((number := Decimal(digits)).adjusted()) <= LARGEST_EXPONENT:
            return number
    except InvalidOperation:
        pass
    raise Invalid(f"The number {digits} is out of range.")


def _whole(digits: str) -> int | Decimal:
    return int(digits) if len(digits) < len(str(2**63)) else _decimal(digits)


def _constant(word: str) -> NoReturn:
    raise Invalid(f"{word} is not a finite number.")
