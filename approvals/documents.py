"""Approvals and threads as JSON: what the API answers and what webhooks send."""

import json
import re
from datetime import datetime
from typing import Any

from django.conf import settings

from approvals import values
from approvals.models import Approval, Thread, Vote

LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def approval(one: Approval) -> dict[str, Any]:
    return {
        "id": str(one.id),
        "url": settings.REVIEWDASH_URL + one.get_absolute_url(),
        "graph": one.graph,
        "thread_id": one.thread_id,
        "node": one.node,
        "tool": one.tool or None,
        "title": one.title,
        "fields": values.to_json(one.current_fields),
        "actions": one.actions,
        "editable": one.editable,
        "value_schema": values.to_json(one.schema, decimal=float),
        "status": one.status,
        "delivery": one.delivery,
        "version": one.version,
        "votes": [_vote(vote) for vote in one.live_votes],
        "created_at": _time(one.created_at),
        "deadline": _time(one.deadline),
        "decided_at": _time(one.decided_at),
    }


def record(one: Approval) -> dict[str, Any]:
    """An ended approval, with all that an export tells of it."""
    return approval(one) | {
        "asked": values.to_json(one.fields),
        "edits": values.to_json(one.edits),
        "amount": values.to_json(one.amount),
        "currency": one.currency or None,
        "requested_by": one.thread.requested_by or None,
        "decided_by": one.decided_by or None,
        "note": one.note,
        "value": values.to_json(one.value),
        "voided_votes": [_vote(vote) for vote in one.loaded_votes if vote.version != one.version],
        "missed_deadline": one.overdue,
        "thread_status": one.thread.status,
    }


def thread(one: Thread) -> dict[str, Any]:
    return {
        "thread_id": one.id,
        "graph": one.graph,
        "status": one.status,
        "waiting_on": one.waiting_on,
        "error": one.error or None,
    }


def encode(document: Any) -> bytes:
    """Strict parsers refuse a lone surrogate even as an escape, so it is spelled out as text."""
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return LONE_SURROGATE.sub(lambda match: "\\" + values.printable(match[0]), text).encode()


def _vote(vote: Vote) -> dict[str, Any]:
    return {
        "voter": vote.voter,
        "action": vote.action,
        "note": vote.note,
        "edits": values.to_json(vote.edits),
        "value": values.to_json(vote.value),
        "channel": vote.channel,
        "created_at": _time(vote.created_at),
    }


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None
