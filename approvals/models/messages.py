"""The outbox: what channels have yet to send, and what they must remember."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.models.approvals import Approval
from approvals.models.fields import new_id, one_of
from approvals.models.people import User
from approvals.models.threads import Thread


class Lane(models.Model):
    """A destination that can be slow or dead on its own: the mail server, say, or one webhook."""

    name = models.TextField(primary_key=True)
    served_at = models.DateTimeField(help_text="When a worker with its settings was last seen.")
    resting_until = models.DateTimeField(default=timezone.now, help_text="For a rate limit.")

    def __str__(self) -> str:
        return self.name


class MessageStatus(models.TextChoices):
    QUEUED = "queued"
    RETRYING = "retrying"
    FAILED = "failed"
    SENT = "sent"


class Message(models.Model):
    """It refers to what it is about, and is put into words only as it is sent."""

    id = models.UUIDField(primary_key=True, default=new_id)
    lane = models.TextField()
    kind = models.TextField()
    thread = models.ForeignKey(Thread, models.PROTECT, null=True, related_name="+")
    approval = models.ForeignKey(
        Approval, models.PROTECT, null=True, related_name="+", db_index=False
    )
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+", db_index=False)
    details = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    status = models.TextField(choices=MessageStatus, default=MessageStatus.QUEUED)
    due_at = models.DateTimeField(null=True, default=timezone.now)
    attempts = models.IntegerField(default=0)
    ended_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True, help_text="Why the last attempt failed.")

    class Meta:
        constraints = (
            one_of("status", MessageStatus),
            models.CheckConstraint(
                condition=Q(status__in=["queued", "retrying"], due_at__isnull=False, ended_at=None)
                | Q(status__in=["failed", "sent"], due_at=None, ended_at__isnull=False),
                name="a_message_is_due_or_ended",
            ),
        )
        indexes = (
            models.Index(
                fields=["lane", "due_at", "id"],
                condition=Q(due_at__isnull=False),
                name="messages_due",
            ),
            models.Index(fields=["created_at", "id"], name="messages_by_age"),
            models.Index(fields=["status", "created_at", "id"], name="messages_by_status"),
            models.Index(
                fields=["user", "ended_at"],
                condition=Q(user__isnull=False),
                name="messages_by_user",
            ),
        )

    def __str__(self) -> str:
        return f"{self.kind} for {self.lane}"


class Card(models.Model):
    """Where an approval stands in Slack."""

    approval = models.ForeignKey(Approval, models.PROTECT, related_name="cards")
    lane = models.TextField(blank=True)
    channel = models.TextField(help_text="Slack's id for it.")
    ts = models.TextField(help_text="Slack's id for the message.")
    fingerprint = models.TextField(blank=True, help_text="Of what it shows.")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["channel", "ts"], name="one_card_a_post"),)

    def __str__(self) -> str:
        return f"{self.channel} {self.ts}"
