"""Appends to the audit log."""

import secrets
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from approvals import rows, values
from approvals.models import Content, Event, EventType, SiteLog
from approvals.services.actors import Actor


def append(batch: rows.Batch, event: Event, previous: str, details: dict[str, Any]) -> None:
    if any(detail != "" for detail in details.values()):
        content = rows.new(Content, salt=secrets.token_hex(16), body=values.dumps(details))
        content.digest = event.content_id = content.compute_digest()
        batch.add(content)
    event.hash = event.compute_hash(previous)
    batch.add(event)


def new_event(kind: EventType, actor: Actor, at: datetime, number: int, **facts: Any) -> Event:
    return rows.new(
        Event, type=kind, actor=actor.name, channel=actor.channel, at=at, number=number, **facts
    )


@transaction.atomic
def record_site_event(kind: EventType, *, actor: Actor, **details: Any) -> None:
    """An event about no thread. These are rare enough to share one chain and its lock."""
    end, _ = SiteLog.objects.select_for_update().get_or_create(id=1)
    event = new_event(kind, actor, timezone.now(), end.log_length + 1)
    batch = rows.Batch()
    append(batch, event, end.log_head, details)
    batch.set(end, log_length=event.number, log_head=event.hash)
    batch.flush()
