"""The history as a file: CSV for spreadsheets, and JSON Lines for programs."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

from django.conf import settings

from approvals import documents, values
from approvals.models import Approval

Batches = Iterable[list[Approval]]

LONGEST_CELL = 32_000  # Excel holds 32,767 UTF-16 units, and breaks the row beyond that.
CUT = "… (cut: the JSON Lines export has it all)"
# A spreadsheet that expects semicolons starts a cell after each one, and after each line end.
FORMULA = re.compile(r"^(?=[\t\r\n]|\s*[-=+@＝＋－＠])|(?<=[;\r\n])(?=[ \t\"]{0,9}(=|[-+@]\S))")  # noqa: RUF001
# What Excel would turn into a date, or into a number with other digits: 3-4, 007, 1e5.
NUMBER_LIKE = re.compile(r"(?![1-9][0-9]{0,10}$)[0-9][0-9 .,:/eE+-]*")

COLUMNS: dict[str, Callable[[Approval], Any]] = {
    "decided_at": lambda one: one.decided_at,
    "outcome": lambda one: one.status,
    "title": lambda one: one.title,
    "amount": lambda one: one.amount,
    "currency": lambda one: one.currency,
    "graph": lambda one: one.graph,
    "thread_id": lambda one: one.thread_id,
    "node": lambda one: one.node,
    "tool": lambda one: one.tool,
    "requested_by": lambda one: one.thread.requested_by,
    "decided_by": lambda one: one.decided_by,
    "votes": lambda one: ", ".join(
        f"{vote.voter} ({vote.action} by {vote.channel})" for vote in one.live_votes
    ),
    "note": lambda one: one.note,
    "edits": lambda one: values.to_text(one.edits) if one.edits else "",
    "value": lambda one: "" if one.value is None else values.to_text(one.value),
    "created_at": lambda one: one.created_at,
    "deadline": lambda one: one.deadline,
    "missed_deadline": lambda one: "yes" if one.overdue else "no",
    "delivery": lambda one: one.delivery,
    "thread_status": lambda one: one.thread.status,
    "asked": lambda one: values.to_text(one.fields),
    "id": lambda one: str(one.id),
    "url": lambda one: settings.REVIEWDASH_URL + one.get_absolute_url(),
}


def as_csv(batches: Batches, zone: tzinfo) -> Iterator[bytes]:
    yield codecs.BOM_UTF8 + _lines([[*COLUMNS, "time_zone"]])  # Without it, Excel guesses wrongly.
    for batch in batches:
        yield _lines(
            [*(_cell(read(one), zone) for read in COLUMNS.values()), str(zone)] for one in batch
        )


def _lines(rows: Iterable[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _cell(value: str | datetime | Decimal | None, zone: tzinfo) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(zone):%Y-%m-%d %H:%M:%S}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    return as_text(value) if value else ""


def as_text(text: str) -> str:
    """A cell that a spreadsheet shows as it is, and never runs."""
    text = values.printable(text[: LONGEST_CELL + 1])
    text = f"'{text}" if NUMBER_LIKE.fullmatch(text) else FORMULA.sub("'", text)
    units = text.encode("utf-16-le")
    if len(units) <= 2 * LONGEST_CELL:
        return text
    return units[: 2 * LONGEST_CELL].decode("utf-16-le", errors="ignore") + CUT


def as_json_lines(batches: Batches, zone: tzinfo) -> Iterator[bytes]:
    """Times are in UTC, whatever the reader's zone."""
    for batch in batches:
        yield b"".join(documents.encode(documents.record(one)) + b"\n" for one in batch)


class Format(NamedTuple):
    content_type: str
    write: Callable[[Batches, tzinfo], Iterator[bytes]]


FORMATS = {
    "csv": Format("text/csv; charset=utf-8", as_csv),
    "jsonl": Format("application/jsonl; charset=utf-8", as_json_lines),
}
