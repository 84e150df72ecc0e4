"""What every page needs: `{% load pages %}`."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals import durations, markup, summaries
from approvals.forms import typed
from approvals.models import Approval, User
from approvals.models.approvals import STALE_AFTER
from approvals.queries import health, stories

DUE_SOON = timedelta(days=1)

register = template.Library()

register.filter("money", summaries.money)  # {{ approval.amount|money:approval.currency }}
register.filter("value", markup.render)
register.filter("text", markup.text)
register.filter("spelled", markup.spelled)
register.filter("label", markup.label)
register.filter("typed", typed.texts)
register.simple_tag(health.worker_is_alive)
register.simple_tag(health.worker_is_missing)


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
    shown = next((span for span in spans if span[0] != "0" and span[-1] != "s"), "<1m")
    return _time(moment, shown, kind="age")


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


def _time(moment: datetime, shown: str, kind: str = "when") -> str:
    html = '<time class="{}" datetime="{}" title="{}">{}</time>'
    return format_html(html, kind, moment.isoformat(), _in_full(moment), shown)


@register.filter
def tone(event_type: str) -> str:
    """`thread.failed` is drawn as `failed`."""
    return event_type.rpartition(".")[2]


@register.filter
def urgency(approval: Approval) -> str:
    if not approval.is_pending:
        return ""
    if approval.overdue:
        return "Escalated" if approval.escalated_to else "Overdue"
    if approval.deadline:
        soon = approval.deadline - timezone.now() < DUE_SOON
        return format_html("Due in {}", age(approval.deadline)) if soon else ""
    return "Stale" if timezone.now() - approval.created_at > STALE_AFTER else ""


@register.filter
def marks(approval: Approval, user: User) -> Iterator[tuple[str, str]]:
    """The badges on a row of the inbox, each as its tone and its words."""
    if not approval.is_pending:
        yield approval.status, approval.status.capitalize()
        return
    for step in stories.steps(approval):
        if step.need.approvals > 1 or len(approval.needs) > 1:
            yield "", f"{len(step.voters)} of {step.need.approvals} {step.need.group}".strip()
    if any(vote.user_id == user.pk for vote in approval.live_votes):
        yield "success", "You voted"
    elif approval.thread.was_requested_by(user):
        yield "", "Your request"
    if approval.claimed_by:
        yield "info", f"Claimed by {'you' if approval.claimed_by == user else approval.claimed_by}"
