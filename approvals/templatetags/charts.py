"""What the overview needs: `{% load charts %}`."""

from typing import Any

from django import template

from approvals import charts
from approvals.queries.overview import Figures

register = template.Library()

register.filter("percent", charts.percent)
register.filter("duration", charts.duration)


@register.filter
def place(percentage: float) -> str:
    return f"{percentage:.2f}%"


@register.inclusion_tag("history/bar.html")
def outcome_bar(figures: Figures, largest: Figures) -> dict[str, Any]:
    parts = {outcome: figures.outcomes[outcome] for outcome in charts.OUTCOMES}
    return _bar(parts, largest.volume, {outcome: outcome for outcome in parts})


@register.inclusion_tag("history/bar.html")
def age_bar(backlog: dict[str, Any], largest: dict[str, Any]) -> dict[str, Any]:
    return _bar(
        dict(zip(charts.AGES, backlog["ages"], strict=True)), largest["waiting"], charts.AGES
    )


def _bar(parts: dict[str, int], whole: int, names: dict[str, str]) -> dict[str, Any]:
    label = ", ".join(f"{size:,} {names[kind].lower()}" for kind, size in parts.items() if size)
    return {"bars": charts.across(parts, whole), "label": label}
