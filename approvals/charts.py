"""Lays out the overview's charts. Places are percentages, so the SVG fits any width."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, count, pairwise
from math import log
from typing import NamedTuple

from approvals.durations import SECONDS
from approvals.models import ApprovalStatus
from approvals.queries import inbox
from approvals.queries.overview import Figures

OUTCOMES = [status for status in ApprovalStatus.values if status != ApprovalStatus.PENDING]
AGES = {name: age.label for name, age in inbox.AGES.items()}
WAITS = [1, 10, 60, 600, 3600, 21_600, 86_400, 604_800, 2_592_000, 31_536_000]
BAR_WIDTH = 0.68  # Of a column.
MOST_DATES = 5
NOTHING = "\N{EN DASH}"


class Bar(NamedTuple):
    kind: str
    start: float
    size: float


class Tick(NamedTuple):
    place: float
    label: str


@dataclass(frozen=True)
class Column:
    url: str
    label: str
    bars: list[Bar]
    dot: float | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    legend: Mapping[str, str]
    ticks: list[Tick]
    dates: list[Tick]
    columns: list[Column]

    @property
    def column_width(self) -> float:
        return 100 / len(self.columns)

    @property
    def bar_width(self) -> float:
        return self.column_width * BAR_WIDTH

    @property
    def placed(self) -> list[tuple[Column, float, float, float]]:
        """Each column with the place of its left edge, its bars' left edge and its middle."""
        width = self.column_width
        return [
            (column, width * i, width * (i + (1 - BAR_WIDTH) / 2), width * (i + 0.5))
            for i, column in enumerate(self.columns)
        ]


class Scale(NamedTuple):
    """From a value to its distance from the top."""

    place: Callable[[float], float]
    ticks: list[Tick]

    def bar(self, kind: str, low: float, high: float) -> Bar:
        return Bar(kind, self.place(high), self.place(low) - self.place(high))

    def stack(self, parts: Mapping[str, float]) -> list[Bar]:
        ends = zip(parts.items(), accumulate(parts.values()), strict=True)
        return [self.bar(kind, end - size, end) for (kind, size), end in ends if size]


def over_time(periods: Sequence[Figures]) -> list[Chart]:
    return [draw(periods) for draw in (_volume, _rate, _waits, _misses)]


def _volume(periods: Sequence[Figures]) -> Chart:
    scale = _counting(max(period.volume for period in periods))
    columns = []
    for period in periods:
        parts = {outcome: period.outcomes[outcome] for outcome in OUTCOMES}
        label = ", ".join(f"{number:,} {outcome}" for outcome, number in parts.items() if number)
        columns.append(Column(period.url, _label(period, label or "none"), scale.stack(parts)))
    seen = {bar.kind for column in columns for bar in column.bars}
    legend = {outcome: outcome.title() for outcome in OUTCOMES if outcome in seen}
    return Chart("Volume", legend, scale.ticks, _dates(periods), columns)


def _rate(periods: Sequence[Figures]) -> Chart:
    scale = _linear([0, 0.25, 0.5, 0.75, 1], percent)
    columns = []
    for period in periods:
        if (rate := period.approval_rate) is None:
            columns.append(Column(period.url, _label(period, "no decisions"), []))
        else:
            label = _label(period, f"{percent(rate)} approved")
            columns.append(
                Column(period.url, label, [scale.bar("rate", 0, rate)], scale.place(rate))
            )
    return Chart("Approval rate", {}, scale.ticks, _dates(periods), columns)


def _waits(periods: Sequence[Figures]) -> Chart:
    waits = [wait for period in periods for wait in (period.median, period.p90) if wait is not None]
    scale = _logarithmic(min(waits, default=60), max(waits, default=3600))
    columns = []
    for period in periods:
        median, p90 = period.median, period.p90
        if median is None or p90 is None:
            columns.append(Column(period.url, _label(period, "no decisions"), []))
        else:
            label = _label(period, f"median {duration(median)}, p90 {duration(p90)}")
            bars = [scale.bar("spread", median, p90)]
            columns.append(Column(period.url, label, bars, scale.place(median)))
    legend = {"median": "Median", "spread": "Up to p90"}
    return Chart("Time to decision", legend, scale.ticks, _dates(periods), columns)


def _misses(periods: Sequence[Figures]) -> Chart:
    scale = _counting(max(period.late for period in periods))
    columns = [
        Column(
            f"{period.url}&late=true",
            _label(period, f"{period.late:,} missed"),
            scale.stack({"late": period.late}),
        )
        for period in periods
    ]
    return Chart("Deadline misses", {}, scale.ticks, _dates(periods), columns)


def _counting(most: int) -> Scale:
    """Round steps, at most four of them."""
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if 4 * step >= most)
    return _linear(range(0, max(most, 2) + step, step), _short)


def _linear(marks: Sequence[float], spell: Callable[[float], str]) -> Scale:
    def place(value: float) -> float:
        return 100 - 100 * value / marks[-1]

    return Scale(place, [Tick(place(mark), spell(mark)) for mark in marks])


def _logarithmic(least: int, most: int) -> Scale:
    """One approval that waited for a week must not flatten the rest."""
    low = max((wait for wait in WAITS[:-1] if wait <= least), default=WAITS[0])
    high = next((wait for wait in WAITS if wait >= most and wait > low), most)

    def place(value: float) -> float:
        return 100 - 100 * log(max(value, low) / low) / log(high / low)

    return Scale(place, [Tick(place(w), duration(w)) for w in WAITS if low <= w <= high])


def _dates(periods: Sequence[Figures]) -> list[Tick]:
    stride = -(-len(periods) // MOST_DATES)
    return [
        Tick(100 * (i + 0.5) / len(periods), _day(periods[i], "since"))
        for i in range(stride // 2, len(periods), stride)
    ]


def _day(period: Figures, end: str) -> str:
    return f"{period.filters[end].day} {period.filters[end]:%b}"


def _label(period: Figures, text: str) -> str:
    return f"{' to '.join(dict.fromkeys([_day(period, 'since'), _day(period, 'until')]))}: {text}"


def _short(number: float) -> str:
    return f"{number / 1000:g}k" if number >= 1000 else f"{number:g}"


def across(parts: Mapping[str, int], whole: int) -> list[Bar]:
    """A bar that lies in a table's row, and is as wide as its cell where the parts are `whole`."""
    return [
        Bar(kind, 100 * (end - size) / whole, 100 * size / whole)
        for (kind, size), end in zip(parts.items(), accumulate(parts.values()), strict=True)
        if size
    ]


def percent(share: float | None) -> str:
    """0% and 100% mean none and all, and are never the result of rounding."""
    if share is None:
        return NOTHING
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def duration(seconds: float | None) -> str:
    """In its two largest units: "45s", "12m", "3h 20m", "2d 4h"."""
    if seconds is None:
        return NOTHING
    for (unit, size), (smaller, smaller_size) in pairwise(SECONDS.items()):
        if seconds >= size:
            rest = seconds % size // smaller_size if unit != "m" else 0
            return f"{seconds // size:.0f}{unit}" + (f" {rest:.0f}{smaller}" if rest else "")
    return f"{seconds:.0f}s"
