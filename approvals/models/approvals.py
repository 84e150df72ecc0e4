"""Approvals, with all that a page needs to show them, and the votes on them."""

from datetime import timedelta
from functools import cached_property
from typing import Any

from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVector, SearchVectorField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from approvals.models.fields import ExactNumberField, ValueField, new_id, one_of, text_array
from approvals.models.people import User
from approvals.models.threads import Delivery, Interrupt, Thread
from approvals.policy import Need

STALE_AFTER = timedelta(days=7)  # For an approval without a deadline.
PENDING = Q(status="pending")
AMOUNT_OR_ZERO = Coalesce("amount", 0, output_field=ExactNumberField())


class ApprovalStatus(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    ANSWERED = "answered"
    WITHDRAWN = "withdrawn"


class Action(models.TextChoices):
    APPROVE = "approve"
    REJECT = "reject"
    RESPOND = "respond"


class Approval(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id)
    interrupt = models.ForeignKey(
        Interrupt, models.PROTECT, related_name="approvals", db_index=False
    )
    position = models.IntegerField(default=0, help_text="Among the calls of a batch.")
    thread = models.ForeignKey(Thread, models.PROTECT, related_name="approvals", db_index=False)
    graph = models.TextField()
    node = models.TextField()
    tool = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    # The question, as the graph asked it.
    fields = ValueField()
    description = models.TextField(blank=True)
    actions = text_array()
    editable = text_array()
    schema = ValueField(null=True, blank=True, help_text="Of the value that respond takes.")

    # How it stands now, after edits.
    version = models.IntegerField(default=1)
    edits = ValueField(default=dict, blank=True)
    title = models.TextField()
    amount = ExactNumberField(null=True, blank=True)
    currency = models.TextField(blank=True)
    vote_count = models.IntegerField(default=0, help_text="Voided ones too.")
    voters = text_array()  # Their names, so that the history and the overview need no join.

    # Who may decide it, and who may see it.
    needs = ValueField(default=list, help_text="Each as group, approvals and why.")
    audience = text_array()
    claimed_by = models.ForeignKey(
        User, models.SET_NULL, null=True, blank=True, related_name="+", db_index=False
    )

    deadline = models.DateTimeField(null=True, blank=True)
    overdue = models.BooleanField(default=False)
    escalated_to = models.TextField(blank=True)
    backlog = models.BooleanField(
        default=False, help_text="Paused before its graph was configured."
    )

    # The decision.
    status = models.TextField(choices=ApprovalStatus, default=ApprovalStatus.PENDING)
    decided_at = models.DateTimeField(null=True, blank=True)
    decided_by = models.TextField(blank=True)
    note = models.TextField(blank=True, help_text="The deciding vote's, or why it was withdrawn.")
    value = ValueField(null=True, blank=True)

    class Meta:
        constraints = (
            one_of("status", ApprovalStatus),
            models.UniqueConstraint(fields=["interrupt", "position"], name="one_approval_a_call"),
            models.CheckConstraint(
                condition=Q(PENDING, decided_at=None) | Q(~PENDING, decided_at__isnull=False),
                name="a_decision_has_a_time",
            ),
        )
        indexes = (
            models.Index(fields=["thread"], name="approvals_by_thread"),
            models.Index(fields=["created_at", "id"], name="approvals_by_age"),
            models.Index(fields=["status", "created_at", "id"], name="approvals_by_status"),
            models.Index(fields=["graph", "created_at", "id"], name="approvals_by_graph"),
            models.Index(fields=["decided_at", "id"], condition=~PENDING, name="approvals_decided"),
            models.Index(
                fields=["graph", "decided_at", "id"], condition=~PENDING, name="decided_by_graph"
            ),
            GinIndex(fields=["voters"], condition=~PENDING, name="decided_by_voter"),
            models.Index(
                fields=["backlog", "overdue", "deadline"],
                condition=PENDING,
                name="approvals_by_deadline",
            ),
            models.Index(
                fields=["claimed_by"],
                condition=Q(claimed_by__isnull=False),
                name="approvals_claimed",
            ),
            models.Index(fields=["deadline", "id"], condition=PENDING, name="inbox_by_deadline"),
            models.Index(AMOUNT_OR_ZERO, "id", condition=PENDING, name="inbox_by_amount"),
            GinIndex(fields=["audience"], name="approvals_by_audience"),
        )

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return f"/approvals/{self.id}/"

    @cached_property
    def loaded_votes(self) -> "list[Vote]":
        """Oldest first. Most approvals in a list have none, and cost no query."""
        return list(self.votes.all()) if self.vote_count else []

    @property
    def live_votes(self) -> "list[Vote]":
        return [vote for vote in self.loaded_votes if vote.version == self.version]

    @property
    def is_pending(self) -> bool:
        return self.status == ApprovalStatus.PENDING

    @property
    def was_extended(self) -> bool:
        """Asked of its thread's events, which have an index."""
        return self.thread.events.filter(approval=self, type="approval.extended").exists()

    @property
    def current_fields(self) -> Any:
        return {**self.fields, **self.edits} if self.edits else self.fields

    @property
    def versions(self) -> list[Any]:
        """Every form that the fields have had, so that no edit or response can shed a rule."""
        versions, fields = [self.fields], self.fields
        for vote in self.loaded_votes:
            if vote.edits:
                fields = {**fields, **vote.edits}
                versions.append(fields)
            if isinstance(vote.value, dict) and isinstance(fields, dict):
                versions.append({**fields, **vote.value})
        return versions

    @property
    def facts(self) -> dict[str, Any]:
        """What the reviewer is shown, as its event holds it."""
        names = ("graph", "node", "tool", "fields", "description", "actions", "editable")
        return {name: getattr(self, name) for name in names} | self.standing

    @property
    def standing(self) -> dict[str, Any]:
        """The facts that an edit or a new config can change. Each vote's event holds them too."""
        return {name: getattr(self, name) for name in ("title", "amount", "currency", "needs")}

    @property
    def needed(self) -> list[Need]:
        return [Need(*need) for need in self.needs]

    @property
    def delivery(self) -> str | None:
        """A decided call counts as queued while it waits for the rest of its batch."""
        if self.status in (ApprovalStatus.PENDING, ApprovalStatus.WITHDRAWN):
            return None
        return self.interrupt.delivery or Delivery.QUEUED


class Vote(models.Model):
    """A vote on an earlier version than the approval's is void."""

    id = models.UUIDField(primary_key=True, default=new_id)
    approval = models.ForeignKey(Approval, models.PROTECT, related_name="votes", db_index=False)
    version = models.IntegerField()
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    voter = models.TextField(help_text="The name, which outlives the user.")
    groups = text_array()
    channel = models.TextField()
    action = models.TextField(choices=Action)
    note = models.TextField(blank=True)
    edits = ValueField(default=dict, blank=True, help_text="What this vote changed.")
    value = ValueField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("created_at", "id")
        constraints = (
            one_of("action", Action),
            # An admin may reject, as an admin, what they have approved as a reviewer.
            models.UniqueConstraint(
                fields=["approval", "version", "user", "action"], name="one_vote_a_person"
            ),
        )

    def __str__(self) -> str:
        return f"{self.voter}: {self.action}"

    @property
    def facts(self) -> dict[str, Any]:
        """What its event holds as content."""
        names = ("id", "version", "groups", "note", "edits", "value")
        return {name: getattr(self, name) for name in names}


class SearchText(models.Model):
    """Words by which an approval is found. Each note adds a row, with all of its words so far."""

    approval = models.ForeignKey(Approval, models.PROTECT, related_name="search_texts")
    text = models.TextField()
    words = models.GeneratedField(
        expression=SearchVector("text", config="simple"),
        output_field=SearchVectorField(),
        db_persist=True,
    )

    class Meta:
        indexes = (GinIndex(fields=["words"], name="search_words"),)

    def __str__(self) -> str:
        return self.text
