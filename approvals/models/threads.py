"""Graphs, their threads, and the interrupts at which threads wait."""

from typing import TYPE_CHECKING

from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.models.fields import ValueField, new_id, one_of, text_array
from approvals.models.people import User

if TYPE_CHECKING:
    from approvals.models.approvals import Approval


class Graph(models.Model):
    """What workers have learned about a graph in the config."""

    name = models.TextField(primary_key=True)
    configured_at = models.DateTimeField(default=timezone.now)
    version = models.TextField(blank=True, help_text="A digest of its config and its nodes.")
    problem = models.TextField(blank=True, help_text="Why it cannot be run just now.")

    def __str__(self) -> str:
        return self.name


class ThreadStatus(models.TextChoices):
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    FAILED = "failed"
    CLOSED = "closed"


class Order(models.TextChoices):
    """What a worker is to do with a thread, other than deliver its decisions."""

    START = "start"
    CONTINUE = "continue"
    RETRY = "retry"
    ASK_AGAIN = "ask_again"


class Thread(models.Model):
    """One LangGraph thread. Its row is the lock for every write about it."""

    id = models.TextField("thread id", primary_key=True)
    graph = models.TextField(blank=True, help_text="Empty where no graph claims the thread.")
    status = models.TextField(choices=ThreadStatus)
    waiting_on = text_array()
    error = models.TextField(blank=True, help_text="Why it failed, was closed or takes no answer.")
    state = ValueField(null=True, blank=True, help_text="As last seen, with masks applied.")
    started_here = models.BooleanField(default=False)
    requested_by = models.TextField(blank=True)
    requester = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, db_index=False)
    answered_elsewhere = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(default=timezone.now, help_text="When it got its status.")
    pruned_at = models.DateTimeField(null=True, blank=True)
    erased_at = models.DateTimeField(null=True, blank=True)

    # The row says what is due. A job only wakes a worker.
    due_at = models.DateTimeField(null=True, blank=True)
    order = models.TextField(choices=Order, blank=True)
    input = ValueField(null=True, blank=True, help_text="Held only until the graph has it.")
    attempts = models.IntegerField(default=0, help_text="Runs begun and not yet seen to end.")
    position = models.TextField(blank=True, help_text="Where its checkpoints stood when last seen.")

    # The end of this thread's chain of events.
    log_length = models.IntegerField(default=0)
    log_head = models.TextField(blank=True)

    class Meta:
        constraints = (
            one_of("status", ThreadStatus),
            one_of("order", Order, ""),
            models.CheckConstraint(
                condition=~Q(status=ThreadStatus.FAILED, error=""), name="failure_has_a_cause"
            ),
        )
        indexes = (
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="threads_due"),
            models.Index(fields=["status", "changed_at", "id"], name="threads_by_status"),
            models.Index(fields=["created_at", "id"], name="threads_by_age"),
            models.Index(fields=["graph", "created_at", "id"], name="threads_by_graph"),
            models.Index(
                fields=["created_at", "id"],
                condition=Q(~Q(error=""), status=ThreadStatus.PAUSED),
                name="threads_blocked",
            ),
            models.Index(
                fields=["created_at", "id"],
                condition=Q(answered_elsewhere=True),
                name="threads_answered_elsewhere",
            ),
            models.Index(
                fields=["requester", "created_at"],
                condition=Q(requester__isnull=False),
                name="threads_by_requester",
            ),
        )

    def __str__(self) -> str:
        return self.id

    def was_requested_by(self, user: User) -> bool:
        return user.pk == self.requester_id or user.goes_by(self.requested_by)


class Delivery(models.TextChoices):
    QUEUED = "queued"
    DELIVERED = "delivered"
    FAILED = "failed"
    DROPPED = "dropped"


class Interrupt(models.Model):
    """One pause. It has one or more approvals, and is delivered once all are decided."""

    id = models.UUIDField(primary_key=True, default=new_id)
    thread = models.ForeignKey(Thread, models.PROTECT, related_name="interrupts")
    key = models.TextField(help_text="LangGraph's interrupt id.")
    path = text_array()
    dialect = models.TextField()
    payload = ValueField(help_text="With masks applied.")
    fingerprint = models.TextField(help_text="Of the payload as it was asked, before masks.")
    schema = ValueField(null=True, blank=True)
    conversation = ValueField(default=list, blank=True)
    hazard = models.TextField(blank=True, help_text="Why no answer can be sent safely.")
    is_open = models.BooleanField(default=True)
    delivery = models.TextField(choices=Delivery, blank=True)
    sent = models.BooleanField(default=False, help_text="The graph may have read the reply.")
    asked_again = models.BooleanField(
        default=False, db_default=False, help_text="Reported anew while its reply was on its way."
    )
    reason = models.TextField(
        blank=True, help_text="Why the delivery waits, failed or was dropped."
    )
    ended_at = models.DateTimeField(null=True, blank=True)

    loaded_approvals: "list[Approval]"  # Set by the services that hold the thread's lock.

    class Meta:
        constraints = (
            one_of("delivery", Delivery, ""),
            models.UniqueConstraint(
                fields=["thread", "key"], condition=Q(is_open=True), name="one_open_interrupt_a_key"
            ),
            models.CheckConstraint(
                condition=Q(is_open=True, delivery__in=["", "queued", "failed"])
                | Q(is_open=False, delivery__in=["delivered", "dropped", "failed"]),
                name="an_ended_interrupt_has_an_outcome",
            ),
        )

    def __str__(self) -> str:
        return self.key
