"""What every page needs: `{% load pages %}`."""

from datetime import datetime
from typing import Any
from urllib.parse import quote

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals import durations, markup, summaries
from approvals.queries import health

register = template.Library()

register.filter("money", summaries.money)  # {{ approval.amount|money:approval.currency }}
register.filter("value", markup.render)
register.filter("text", markup.text)
register.filter("spelled", markup.spelled)
register.filter("label", markup.label)
register.simple_tag(health.worker_is_alive)


@register.filter
def when(moment: datetime | None) -> str:
    """In the reader's zone, which is always named: "2 Jan 2027, 14:30 CET"."""
    return _time(moment, _in_full(moment)) if moment else ""


@register.filter
def age(moment: datetime | None) -> str:
    """How far from now, either way: "5m", "3h", "12d"."""
    if moment is None:
        return ""
    seconds = abs((timezone.now() - moment).total_seconds())
    spans = (f"{seconds // size:.0f}{unit}" for unit, size in durations.SECONDS.items())
    return _time(moment, next((s for s in spans if s[0] != "0" and s[-1] != "s"), "<1m"))


@register.filter
def thread_url(thread_id: str) -> str:
    # In the query, since a browser would tidy an id such as "a/../b" out of a path.
    return f"/thread/?id={quote(thread_id, safe='')}"


@register.simple_tag(takes_context=True)
def current(context: Any, *prefixes: str) -> str:
    """Marks the link to the part of the site that the reader is in."""
    here = context["request"].path.startswith(prefixes)
    return SafeString('aria-current="page"') if here else ""


def _in_full(moment: datetime) -> str:
    local = timezone.localtime(moment)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"


def _time(moment: datetime, shown: str) -> str:
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), _in_full(moment), shown
    )
