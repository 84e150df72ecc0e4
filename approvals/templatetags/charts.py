"""What the overview needs: `{% load charts %}`."""

from typing import Any
from urllib.parse import urlencode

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
    return _bar(parts, largest.volume, {}, f"{figures.url}&outcome=")


@register.inclusion_tag("history/bar.html")
def age_bar(backlog: dict[str, Any], largest: dict[str, Any]) -> dict[str, Any]:
    parts = {age: backlog[age] for age in charts.AGES}
    url = f"/inbox/?{urlencode({'graph': backlog['graph']})}&age="
    return _bar(parts, largest["waiting"], charts.AGES, url)


def _bar(parts: dict[str, int], whole: int, names: dict[str, str], url: str) -> dict[str, Any]:
    """Each part links to `url` followed by its kind."""
    labels = {kind: f"{names.get(kind, kind.capitalize())}: {n:,}" for kind, n in parts.items()}
    return {"url": url, "bars": [(bar, labels[bar.kind]) for bar in charts.across(parts, whole)]}
