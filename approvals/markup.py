"""Any plain value as HTML. Text stays text, and nothing is left out without saying so."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import takewhile
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from approvals import values

ROOM = 120_000  # For one value, in characters. Each part also costs PART.
PART = 40
LONGEST_LINE = 200
WIDEST_TABLE = 10
DEEPEST = 12
# Letters and marks by category, which draw nothing.
BLANKS = "\u034f\u115f\u1160\u3164\uffa0\U000e0100-\U000e01ef"


@cache
def _unseen() -> re.Pattern[str]:
    """What draws nothing, or reorders its neighbours: control and format characters."""
    found = (
        character
        for character in map(chr, [*range(0x20000), *range(0xE0000, 0xE0080)])
        if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")
    )
    return re.compile(f"(?!\r\n|[\n\t])[{re.escape(''.join(found))}{BLANKS}]")


def spelled(text: str) -> str:
    """For where markup cannot go, as in a title or an attribute."""
    return _unseen().sub(lambda match: json.dumps(match[0])[1:-1], text)


def text(raw: str) -> SafeString:
    marked = _unseen().sub(
        lambda match: f'<span class="unseen">U+{ord(match[0]):04X}</span>', escape(raw)
    )
    return SafeString(marked)


def label(key: str) -> SafeString:
    return text(words(key))


def words(key: str) -> str:
    """`order_id` reads "Order id". A key of any other form stays as it is."""
    if re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", key):
        return key.replace("_", " ").capitalize()
    return key


class Renderer:
    """Renders until its room is used up. `is_cut` then says that there is more."""

    def __init__(self, room: int = ROOM) -> None:
        self.room = room
        self.is_cut = False

    def __call__(self, value: Any, depth: int = 0) -> SafeString:
        self.room -= PART
        if value is None or (isinstance(value, str | list | dict) and not value):
            return _tag("span", "nothing", "none" if value is None else "empty")
        if not isinstance(value, dict | list):
            return self._scalar(value)
        if depth > DEEPEST:
            return self._text(values.to_text(value))
        if isinstance(value, dict):
            return self._message(value, depth) if _is_message(value) else self._fields(value, depth)
        if columns := _columns(value):
            return self._table(value, columns, depth)
        items, rest = self._some(value, lambda item: f"<li>{self(item, depth + 1)}</li>")
        return _tag("ol", "messages" if _is_message(value[0]) else "items", items) + rest

    def _scalar(self, value: Any) -> SafeString:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, bytes):
            size = _tag("span", "nothing", f"{len(value):,} bytes")
            return format_html("{} <code>{}</code>", size, self._text(repr(value)[2:-1]))
        if isinstance(value, date | time | timedelta):
            return _tag("span", "number", str(value))
        kind = "number" if isinstance(value, int | float | Decimal) else "text"
        return _tag("span", kind, self._fit(values.to_text(value)))

    def _text(self, raw: str) -> SafeString:
        if len(raw) > LONGEST_LINE or "\n" in raw:
            return _tag("div", "text long", self._fit(raw))
        return format_html('<bdi class="text">{}</bdi>', self._fit(raw))

    def _fit(self, raw: str) -> SafeString:
        # One long text takes only a third of what is left, so that the fields after it still show.
        share = max(self.room // 3, LONGEST_LINE)
        shown = raw[:share]
        while len(html := text(shown)) > 2 * share and len(shown) > LONGEST_LINE:
            shown = shown[: len(shown) // 2]
        self.room -= len(html)
        if len(shown) == len(raw):
            return html
        return html + self._cut("span", f"{len(raw) - len(shown):,} more characters")

    def _fields(self, members: dict[str, Any], depth: int) -> SafeString:
        def row(key: str) -> str:
            return f"<div><dt>{self.name(key)}</dt><dd>{self(members[key], depth + 1)}</dd></div>"

        rows, rest = self._some(members, row)
        return _tag("dl", "fields", rows) + rest

    def name(self, key: str) -> SafeString:
        self.room -= min(len(key), LONGEST_LINE)
        return label(key) if len(key) <= LONGEST_LINE else self._fit(key)

    def _table(self, rows: list[dict[str, Any]], columns: list[str], depth: int) -> SafeString:
        def line(row: dict[str, Any]) -> str:
            self.room -= PART
            cells = (self(row[key], depth + 1) if key in row else "" for key in columns)
            return f"<tr><td>{'</td><td>'.join(cells)}</td></tr>"

        head = "".join(f'<th scope="col">{self.name(key)}</th>' for key in columns)
        body, rest = self._some(rows, line)
        table = _tag("table", "table", f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>")
        return format_html('<div class="scroll" tabindex="0">{}</div>{}', table, rest)

    def _message(self, message: dict[str, Any], depth: int) -> SafeString:
        rest = dict(message)
        role, content = rest.pop("role"), rest.pop("content")
        calls = rest.pop("tool_calls") if _are_calls(rest.get("tool_calls")) else []
        parts = [_tag("div", "speaker", "AI" if role == "ai" else self.name(role))]
        if content != "" or not calls:
            parts.append(self(content, depth + 1))
        if rest:
            parts.append(self(rest, depth + 1))

        def call(one: dict[str, Any]) -> str:
            name = f"Calls <code>{self(one['name'], depth + 1)}</code>"
            return _tag("div", "call", f"<div>{name}</div>{self(one['args'], depth + 1)}")

        return _tag("div", "message", "".join([*parts, *self._some(calls, call)]))

    def _some(self, parts: Collection[Any], show: Callable[[Any], str]) -> tuple[str, SafeString]:
        """The parts that fit in half of the room that is left, and a word on the rest."""
        floor = max(self.room // 2, 0)
        shown = [show(part) for part in takewhile(lambda _: self.room > floor, parts)]
        left = len(parts) - len(shown)
        return "".join(shown), self._cut("p", f"{left:,} more") if left else SafeString()

    def _cut(self, tag: str, what: str) -> SafeString:
        self.is_cut = True
        return _tag(tag, "cut", f"{what} not shown")


def render(value: Any, room: int = ROOM) -> SafeString:
    return Renderer(room)(value)


def _tag(name: str, kind: str, html: str) -> SafeString:
    return SafeString(f'<{name} class="{kind}">{html}</{name}>')


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("role"), str) and "content" in value


def _are_calls(calls: Any) -> bool:
    return isinstance(calls, list) and all(
        isinstance(call, dict) and call.keys() == {"name", "args"} for call in calls
    )


def _columns(items: list[Any]) -> list[str]:
    """The keys of a list that reads well as a table."""
    columns: dict[str, Any] = {}
    for item in items:
        if not isinstance(item, dict) or _is_message(item):
            return []
        columns |= item
        if len(columns) > WIDEST_TABLE:
            return []
    return list(columns)
