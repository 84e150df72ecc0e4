"""The audit log.

Each thread has a chain of events, so that no lock is shared between decisions, and the site has
one more for people, tokens and exports. An event holds only a salted digest of its content, so
that content can be erased while the chain stays whole.
"""

import hashlib
import json
from datetime import UTC
from typing import Any

import pgtrigger
from django.db import models
from django.utils import timezone

from approvals import values
from approvals.models.approvals import Approval
from approvals.models.threads import Thread


class EventType(models.TextChoices):
    THREAD_STARTED = "thread.started", "Run requested"
    THREAD_DISCOVERED = "thread.discovered", "Found paused"
    THREAD_FINISHED = "thread.finished", "Finished"
    THREAD_FAILED = "thread.failed", "Failed"
    THREAD_CLOSED = "thread.closed", "Closed"
    THREAD_RECOVERED = "thread.recovered", "Continued after a worker stopped"
    THREAD_RETRIED = "thread.retried", "Retry requested"
    THREAD_ASKED_AGAIN = "thread.asked_again", "Step restarted, to ask again"
    THREAD_ANSWERED_ELSEWHERE = "thread.answered_elsewhere", "Answered by another program"
    THREAD_ACKNOWLEDGED = "thread.acknowledged", "Outside answer acknowledged"
    THREAD_PRUNED = "thread.pruned", "Checkpoints deleted"
    THREAD_ERASED = "thread.erased", "Personal data erased"
    APPROVAL_CREATED = "approval.created", "Asked"
    APPROVAL_REVISED = "approval.revised", "Updated to the config"
    APPROVAL_DECIDED = "approval.decided", "Decided"
    APPROVAL_WITHDRAWN = "approval.withdrawn", "Withdrawn"
    APPROVAL_OVERDUE = "approval.overdue", "Deadline passed"
    APPROVAL_ESCALATED = "approval.escalated", "Escalated"
    APPROVAL_EXTENDED = "approval.extended", "Deadline extended"
    VOTE_CAST = "vote.cast", "Voted"
    DECISION_DELIVERED = "decision.delivered", "The graph took the decision"
    DECISION_FAILED = "decision.failed", "The decision could not be delivered"
    DECISION_DROPPED = "decision.dropped", "The decision was dropped"
    USER_CREATED = "user.created", "User created"
    USER_CHANGED = "user.changed", "User changed"
    TOKEN_CREATED = "token.created", "Token created"
    TOKEN_REVOKED = "token.revoked", "Token revoked"
    HISTORY_EXPORTED = "history.exported", "History exported"


def _refuse(name: str, operation: pgtrigger.Operation) -> pgtrigger.Trigger:
    # For each statement: a row trigger would not stop TRUNCATE.
    return pgtrigger.Trigger(
        name=name,
        level=pgtrigger.Statement,
        when=pgtrigger.Before,
        operation=operation,
        func="RAISE EXCEPTION 'The audit log is append-only.';",
    )


class Content(models.Model):
    digest = models.TextField(primary_key=True)
    salt = models.TextField()
    body = models.TextField()

    class Meta:
        triggers = (_refuse("never_rewritten", pgtrigger.Update | pgtrigger.Truncate),)

    def __str__(self) -> str:
        return self.digest

    def compute_digest(self) -> str:
        return hashlib.sha256(f"{self.salt}{self.body}".encode()).hexdigest()


class Event(models.Model):
    thread = models.ForeignKey(
        Thread, models.PROTECT, null=True, related_name="events", db_index=False
    )
    number = models.IntegerField(help_text="Its place in its chain, from 1.")
    # No constraint, so that `audit verify` can name an approval that was deleted by hand.
    approval = models.ForeignKey(
        Approval,
        models.DO_NOTHING,
        null=True,
        related_name="events",
        db_index=False,
        db_constraint=False,
    )
    type = models.TextField(choices=EventType)
    outcome = models.TextField(blank=True, help_text="A vote's action, or a decision's status.")
    actor = models.TextField()
    channel = models.TextField()
    at = models.DateTimeField()
    content = models.ForeignKey(
        Content, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    hash = models.TextField()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["thread", "number"], name="one_event_a_place"),
            models.UniqueConstraint(
                fields=["number"], condition=models.Q(thread=None), name="one_site_event_a_place"
            ),
        )
        triggers = (
            _refuse("append_only", pgtrigger.Update | pgtrigger.Delete | pgtrigger.Truncate),
        )

    def __str__(self) -> str:
        return self.get_type_display()

    def compute_hash(self, previous: str) -> str:
        approval = self.approval_id and str(self.approval_id)
        at = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        facts = [previous, self.thread_id, self.number, approval, self.type, self.outcome]
        facts += [self.actor, self.channel, at, self.content_id]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    @property
    def details(self) -> dict[str, Any]:
        """The content, which is empty once erased. Fetch it with `select_related("content")`."""
        content = getattr(self, "content", None)
        return values.loads(content.body) if content else {}


class SiteLog(models.Model):
    """One row: the end of the site's chain, as a thread's row holds the end of its own."""

    log_length = models.IntegerField(default=0)
    log_head = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.log_head


class Seal(models.Model):
    """A digest of all events up to one id. See `approvals.audit.digests`."""

    last_id = models.BigIntegerField(primary_key=True)
    events = models.BigIntegerField()
    hash = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        triggers = (
            _refuse("never_broken", pgtrigger.Update | pgtrigger.Delete | pgtrigger.Truncate),
        )

    def __str__(self) -> str:
        return self.hash
