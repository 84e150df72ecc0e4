"""Payload values, kept with their types.

A *plain* value is made of dicts with text keys, lists, and the scalars below. `plain` reduces
whatever a graph hands over to one. `dumps` and `loads` store it without loss, as ASCII text,
which unlike jsonb keeps key order, NaN and NUL.
"""

import base64
import dataclasses
import hashlib
import json
import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from approvals.errors import Invalid

MAX_DEPTH = 64

TAGS: dict[type, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    Decimal: ("$decimal", str, Decimal),
    datetime: ("$datetime", datetime.isoformat, datetime.fromisoformat),
    date: ("$date", date.isoformat, date.fromisoformat),
    time: ("$time", time.isoformat, time.fromisoformat),
    timedelta: (
        "$timedelta",
        lambda t: [t.days, t.seconds, t.microseconds],
        lambda t: timedelta(*t),
    ),
    UUID: ("$uuid", str, UUID),
    bytes: ("$bytes", lambda b: base64.b64encode(b).decode(), base64.b64decode),
}
READERS = {tag: read for tag, _, read in TAGS.values()}
SCALARS = {type(None), bool, int, float, str, *TAGS}
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")
UNPRINTABLE = re.compile("[\x00\ud800-\udfff]")

_compact = json.JSONEncoder(separators=(",", ":")).encode


def plain(value: Any, depth: int = 0) -> Any:
    if type(value) in SCALARS:
        return value
    if depth >= MAX_DEPTH:
        raise Invalid(f"The value is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, Enum):
        return plain(value.value, depth + 1)
    if (members := members_of(value)) is not None:
        return {_key(key, members): plain(item, depth + 1) for key, item in members.items()}
    if isinstance(value, list | tuple | deque):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item, depth + 1) for item in value), key=repr)
    # An address would differ each time that the object is decoded, and so would the question.
    return ADDRESS.sub(">", str(value))


def members_of(value: Any) -> Mapping[Any, Any] | None:
    """The named parts of a mapping, a message, a pydantic model or a dataclass."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        members = dict(value)
        return message(members) if {"content", "additional_kwargs"} <= members.keys() else members
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def message(members: Mapping[str, Any]) -> dict[str, Any]:
    """A LangChain message without its ids and token counts, which differ on each replay."""
    role = members.get("role") or members.get("type")
    said = {"role": role, "content": members.get("content", "")}
    if members.get("name"):
        said["name"] = members["name"]
    if (calls := members.get("tool_calls")) and isinstance(calls, list):
        said["tool_calls"] = list(map(_call, calls))
    return said


def _call(call: Any) -> Any:
    match call:
        case {"name": name, "args": args}:
            return {"name": name, "args": args}
    return call


def _key(key: Any, members: Mapping[Any, Any]) -> str:
    if type(key) is str:
        return key
    text = str(plain(key))
    return f"{text} ({type(key).__name__})" if text != key and text in members else text


def is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and is_plain(item) for key, item in value.items())
    if type(value) is list:
        return all(is_plain(item) for item in value)
    return type(value) in SCALARS


def dumps(value: Any) -> str:
    return _compact(_tagged(value))


def _tagged(value: Any) -> Any:
    if type(value) is str:
        return value
    if isinstance(value, dict):
        # A key of the user's that starts with "$" gets a second one, so that it is no tag.
        return {"$" + k if k[:1] == "$" else k: _tagged(item) for k, item in value.items()}
    if isinstance(value, list | tuple):
        return [_tagged(item) for item in value]
    if tag := TAGS.get(type(value)):
        return {tag[0]: tag[1](value)}
    return value


def _untagged(pairs: list[tuple[str, Any]]) -> Any:
    if len(pairs) == 1 and (read := READERS.get(pairs[0][0])):
        return read(pairs[0][1])
    return {key.removeprefix("$"): item for key, item in pairs}


loads: Callable[[str], Any] = json.JSONDecoder(object_pairs_hook=_untagged).decode


def fingerprint(value: Any) -> str:
    """Equal for equal plain values, whatever the order of their keys, and although NaN != NaN."""
    return hashlib.sha256(json.dumps(_tagged(value), sort_keys=True).encode()).hexdigest()


def to_json(value: Any, *, decimal: Callable[[Decimal], Any] = str) -> Any:
    """A plain value in JSON's own types. What JSON lacks becomes text, and amounts stay exact."""
    if isinstance(value, dict):
        return {key: to_json(item, decimal=decimal) for key, item in value.items()}
    if isinstance(value, list):
        return [to_json(item, decimal=decimal) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, Decimal):
        return decimal(value)
    if isinstance(value, timedelta):
        return str(value)
    return tag[1](value) if (tag := TAGS.get(type(value))) else value


def to_text(value: Any) -> str:
    """A plain value as a person would type it."""
    value = value if type(value) is str else to_json(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def to_number(value: Any) -> Decimal | None:
    """The finite number that a value states, in digits too, or None."""
    if type(value) is str and not re.fullmatch(r"\s*-?[0-9]+(\.[0-9]+)?\s*", value):
        return None
    if type(value) not in (int, float, Decimal, str):
        return None
    number = Decimal(repr(value) if type(value) is float else value)
    return number if number.is_finite() else None


def printable(text: str) -> str:
    """Text that Postgres and UTF-8 can hold: NUL and lone surrogates are spelled out."""
    return UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def leaves(value: Any, *, keys: bool = False) -> Iterator[Any]:
    """Each scalar in a plain value."""
    if isinstance(value, dict):
        yield from value if keys else ()
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from leaves(item, keys=keys)
    else:
        yield value


def require_storable(value: Any, name: str, *, field: str = "") -> None:
    """Refuse what would break a checkpoint write, which happens only after the node has run."""
    for leaf in leaves(plain(value), keys=True):
        if flaw := _flaw(leaf):
            raise Invalid(f"{name} holds {flaw}.", field=field)


def _flaw(leaf: Any) -> str:
    if isinstance(leaf, str) and (found := UNPRINTABLE.search(leaf)):
        return (
            "a NUL character" if found[0] == "\0" else f"the broken character {printable(found[0])}"
        )
    if isinstance(leaf, float | Decimal) and not Decimal(leaf).is_finite():
        return f"{to_text(leaf)}, which is not a finite number"
    if isinstance(leaf, int) and not -(2**63) <= leaf < 2**64:
        return "a whole number of more than 64 bits"
    return ""
