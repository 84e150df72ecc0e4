"""Appends to the audit log."""

import secrets
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from approvals import rows, values
from approvals.models import Content, Event, EventType
from approvals.services.actors import Actor


def append(batch: rows.Batch, event: Event, previous: str, details: dict[str, Any]) -> None:
    if any(detail != "" for detail in details.values()):
        content = Content(salt=secrets.token_hex(16), body=values.dumps(details))
        content.digest = event.content_id = content.compute_digest()
        batch.add(content)
    event.hash = event.compute_hash(previous)
    batch.add(event)


def new_event(kind: EventType, actor: Actor, at: datetime, number: int, **facts: Any) -> Event:
    return Event(type=kind, actor=actor.name, channel=actor.channel, at=at, number=number, **facts)


@transaction.atomic
def record_site_event(kind: EventType, *, actor: Actor, **details: Any) -> None:
    """An event about no thread. These are rare enough to share one chain and its lock."""
    rows.query("SELECT pg_advisory_xact_lock(hashtext('reviewdash'), hashtext('site log'))")
    last = Event.objects.filter(thread=None).order_by("-number").first()
    event = new_event(kind, actor, timezone.now(), last.number + 1 if last else 1)
    batch = rows.Batch()
    append(batch, event, last.hash if last else "", details)
    batch.flush()
