"""Turns what a reviewer typed, or a program sent, into a value of the field's own type."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from approvals import exact_json, values
from approvals.errors import Invalid


class Number(int):
    """Stands for a field that holds a whole number, and may as well hold a fraction."""


KINDS: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    Number: "a number",
    float: "a number",
    Decimal: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
    date: "a date, as in 2027-01-31",
    datetime: "a date and time, as in 2027-01-31 14:30",
    time: "a time, as in 14:30",
    UUID: "a UUID",
}
FROM_TEXT: dict[type, Callable[[str], Any]] = {
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
    time: time.fromisoformat,
    UUID: UUID,
}
TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
UNGROUPED = re.compile(r"([-+]?\d*)(?:[.,](\d*))?")
GROUPED = re.compile(r"([-+]?\d{1,3}([.,'\u2019\s])(?:\d{2,3}\2)*\d{3})(?:(?!\2)[.,](\d+))?")


def can_edit(value: Any) -> bool:
    """Whether an edit could give the graph back the very type that it showed."""
    return values.is_plain(value) and (value is None or type(value) in KINDS)


def from_text(name: str, text: str, *, like: Any) -> Any:
    """Read a form field."""
    text = text.replace("\r\n", "\n")
    if isinstance(like, str):
        if values.to_number(like) is not None:
            _refuse_ambiguous(name, text.strip())
            if "." in like and re.fullmatch(r"[-+]?[\d.'\s]*\d,[\d.,]+", text.strip()):
                return str(parse_number(name, text))  # Money often comes as text, to stay exact.
        return text if "\n" in like else text.strip()
    text = text.strip()
    if isinstance(like, bool):
        return from_json(name, TRUTHS.get(text.lower(), text), like=like)
    if isinstance(like, int | float | Decimal):
        return from_json(name, parse_number(name, text), like=like)
    if type(like) in FROM_TEXT:
        return from_json(name, text, like=like)
    try:
        return from_json(name, json.loads(text or "null"), like=like)
    except (ValueError, RecursionError) as error:
        if like is None:
            _refuse_ambiguous(name, text)
            return text
        raise Invalid(f"{name} is not valid JSON: {error}.", field=name) from None


def parse_number(name: str, text: str) -> Decimal:
    """Read 1500.5, 1,500.50, 1.500,50 or 1 500,50, but never guess at 1,500."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    _refuse_ambiguous(name, text)
    if (match := UNGROUPED.fullmatch(text)) and re.search(r"\d", text):
        return Decimal(f"{match[1]}.{match[2] or ''}")
    if match := GROUPED.fullmatch(text):
        return Decimal(f"{match[1].replace(match[2], '')}.{match[3] or ''}")
    raise Invalid(f"{name} must be a number, as in 1500.50.", field=name)


def _refuse_ambiguous(name: str, text: str) -> None:
    if AMBIGUOUS.fullmatch(text):
        whole, fraction = re.split("[.,]", text)
        decimal = (
            f"{whole}.{fraction.rstrip('0') or 0}" if text[-1] == "0" else f"{whole}.{fraction}0"
        )
        message = f'{name}: "{text}" could mean two numbers. Write {whole}{fraction} or {decimal}.'
        raise Invalid(message, field=name)


def from_json(name: str, given: Any, *, like: Any) -> Any:
    """Read a JSON value. Text stands in only for the types that JSON lacks."""
    if like is None:
        return exact_json.with_floats(given)
    try:
        return _convert(name, given, like)
    except (TypeError, ValueError):
        kind = KINDS.get(type(like), "left as it is")
        raise Invalid(f"{name} must be {kind}.", field=name) from None


def _convert(name: str, given: Any, like: Any) -> Any:
    kind = type(like)
    if kind in (int, Number, float, Decimal):
        return _number(given, like)
    if kind in FROM_TEXT and isinstance(given, str):
        parsed = FROM_TEXT[kind](given.strip())
        if kind is datetime and (parsed.tzinfo is None) != (like.tzinfo is None):
            wanted = "needs its offset, as in +00:00" if like.tzinfo else "takes no offset"
            raise Invalid(f"{name} {wanted}.", field=name)
        return parsed
    if kind not in KINDS and given == values.to_json(like):
        return like
    if type(given) is not kind:
        raise TypeError
    if kind is dict:
        return {key: from_json(f"{name}.{key}", v, like=like.get(key)) for key, v in given.items()}
    if kind is list:
        return [from_json(f"{name}[{i}]", v, like=_model(like, i)) for i, v in enumerate(given)]
    return given


def _model(items: list[Any], index: int) -> Any:
    """The item whose type the one at `index` takes: items past the end follow the last."""
    return items[min(index, len(items) - 1)] if items else None


def _number(given: Any, like: int | float | Decimal) -> int | float | Decimal:
    number = values.to_number(given)
    if number is None or (isinstance(given, str) and not isinstance(like, Decimal)):
        raise TypeError
    if isinstance(like, float):
        return float(number)
    if isinstance(like, int):
        if number == number.to_integral_value():
            return int(number)
        if isinstance(like, Number):
            return float(number)
        raise ValueError
    return number
