"""Puts messages in the outbox, and keeps the account of each attempt to send one."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone

from approvals import jobs, lanes, rows, values
from approvals.errors import Invalid
from approvals.lanes import Kind
from approvals.models import Lane, Message, MessageStatus, Role, Thread, Topic, User
from approvals.services.actors import Actor

# The waits between attempts, in seconds. They add up to about two days.
BACKOFF = (3, 10, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600)
KEPT = timedelta(days=7)
FAILURES_KEPT = timedelta(days=90)
LONGEST_ERROR = 500
NEWS = frozenset(Topic.values)  # It gathers for seconds, so its lane need not be woken.

# The config names webhooks and Slack channels to every process. Email is turned on by variables
# that a process may lack, so the workers that have them leave word.
EMAIL_IS_SERVED = f"""EXISTS (
    SELECT FROM approvals_lane
    WHERE name = '{lanes.EMAIL}' AND served_at > now() - interval '{KEPT.days} days')"""


def email_is_on(served: bool | None = None) -> bool:
    """`served` is the value of EMAIL_IS_SERVED, where another query has brought it along."""
    if settings.EMAIL_URL:
        return True
    return rows.query(f"SELECT {EMAIL_IS_SERVED}")[0][0] if served is None else served


def add(batch: rows.Batch, message: Message) -> None:
    batch.add(message)
    if message.kind not in NEWS:
        jobs.notify(batch, jobs.TO_SEND, message.lane)


def put(lane: str, kind: str, **columns: Any) -> Message:
    """Queue a message that announces no event."""
    batch, message = rows.Batch(), Message(lane=lane, kind=kind, **columns)
    add(batch, message)
    batch.flush()
    return message


def due(lane: str) -> QuerySet[Message]:
    return Message.objects.filter(lane=lane, due_at__lte=timezone.now()).order_by("due_at", "id")


def troubled(messages: QuerySet[Message]) -> QuerySet[Message]:
    return messages.filter(status__in=[MessageStatus.RETRYING, MessageStatus.FAILED])


def note_sent(message: Message) -> None:
    note_all_sent(Message.objects.filter(id=message.id))


def note_all_sent(messages: QuerySet[Message]) -> None:
    """Their details go, since they may hold a person's note."""
    _note(messages, MessageStatus.SENT, due_at=None, ended_at=timezone.now(), error="", details={})


def note_failure(message: Message, error: str, *, final: bool = False) -> None:
    now, error = timezone.now(), values.printable(error)[:LONGEST_ERROR]
    failed = Message.objects.filter(id=message.id)
    if final or message.attempts >= len(BACKOFF):
        _note(failed, MessageStatus.FAILED, due_at=None, ended_at=now, error=error)
    else:
        again = now + timedelta(seconds=BACKOFF[message.attempts])
        _note(failed, MessageStatus.RETRYING, due_at=again, error=error)


def _note(messages: QuerySet[Message], status: MessageStatus, **columns: Any) -> None:
    messages.update(status=status, attempts=F("attempts") + 1, **columns)


def note_served(lane: str) -> None:
    served = Lane(name=lane, served_at=timezone.now())
    Lane.objects.bulk_create(
        [served], update_conflicts=True, unique_fields=["name"], update_fields=["served_at"]
    )


def rest(lane: str, seconds: float) -> None:
    """No worker sends in this lane for so long."""
    until = timezone.now() + timedelta(seconds=seconds)
    Lane.objects.filter(name=lane).update(resting_until=until)


def send_again(messages: QuerySet[Message], *, actor: Actor) -> int:
    """Give those that failed, or wait for a retry, a fresh series of attempts under the same id."""
    actor.require(Role.ADMIN)
    return troubled(messages).update(
        status=MessageStatus.QUEUED, due_at=timezone.now(), ended_at=None, attempts=0
    )


def send_test(lane: str, *, actor: Actor) -> Message:
    """A worker sends it, as it does any other, so it tests the settings that count."""
    actor.require(Role.ADMIN)
    if lane not in destinations():
        raise Invalid(f"{lane!r} is not configured.")
    if lane == lanes.EMAIL and not (actor.user and actor.user.email):
        raise Invalid("The test goes to your own email address, and your account has none.")
    return put(lane, Kind.TEST, user=actor.user)


def destinations() -> list[str]:
    """The lanes that the settings and the config name."""
    email = [lanes.EMAIL] if email_is_on() else []
    return [*email, *map(lanes.slack, lanes.all_slack_channels()), *lanes.webhooks()]


def choose_topics(user: User, wanted: set[str], *, among: set[str]) -> None:
    """Topics that were not on offer stay as they are."""
    muted = (set(user.muted_topics) - among) | (among - wanted)
    user.muted_topics = [topic for topic in Topic.values if topic in muted]
    user.save(update_fields=["muted_topics"])


def forget_notes(thread: Thread) -> None:
    """A click in Slack, and the reply to it, are the only messages that hold a person's words."""
    Message.objects.filter(thread=thread, kind__in=[Kind.CLICK, Kind.REPLY]).delete()


def tidy() -> None:
    now = timezone.now()
    Message.objects.filter(status=MessageStatus.SENT, ended_at__lt=now - KEPT).delete()
    Message.objects.filter(status=MessageStatus.FAILED, ended_at__lt=now - FAILURES_KEPT).delete()
    served = Lane.objects.filter(served_at__gt=now - KEPT).values("name")
    Message.objects.filter(due_at__lt=now - KEPT).exclude(lane__in=served).update(
        status=MessageStatus.FAILED,
        due_at=None,
        ended_at=now,
        error=f"For {KEPT.days} days, no worker had the settings to send it.",
    )
