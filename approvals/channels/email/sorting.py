"""Who hears which news. A letter lists ids by topic, and gathers more until it is sent."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from approvals import audience, rights
from approvals.channels import bursts
from approvals.lanes import EMAIL, Kind
from approvals.models import Approval, Delivery, Message, MessageStatus, Role, Topic, User
from approvals.services import outbox

LISTED = 20  # For each topic. The rest are only counted.
CHUNK = 500
# Someone who has had so many letters lately gets at most one in each PAUSE.
PLENTY, LATELY, PAUSE = 5, timedelta(minutes=10), timedelta(minutes=1)

ROLES = {
    Topic.ASKED: Role.REVIEWER,
    Topic.DEADLINE: Role.REVIEWER,
    Topic.ESCALATED: Role.REVIEWER,
    Topic.UNDELIVERED: Role.REVIEWER,
    Topic.FAILED: Role.ADMIN,
}


def topics_for(user: User) -> list[Topic]:
    """Anyone can be named as a run's requester, so outcomes need no role."""
    return [topic for topic in Topic if topic not in ROLES or user.has_role(ROLES[topic])]


def wants(user: User, topic: Topic) -> bool:
    reachable = user.email and user.is_active and user.roles and not user.has_lapsed()
    has_role = topic not in ROLES or user.has_role(ROLES[topic])
    return bool(reachable and has_role and topic not in user.muted_topics)


def concerns(user: User, topic: Topic, approval: Approval) -> bool:
    """Asked when news is sorted and again when it is sent, since either may have changed."""
    if topic == Topic.OUTCOME:
        return rights.can_see(user, approval)
    if topic == Topic.UNDELIVERED:
        lost = approval.delivery in (Delivery.DROPPED, Delivery.FAILED)
        voted = any(vote.user_id == user.pk for vote in approval.live_votes)
        return lost and voted and rights.can_see(user, approval)
    return rights.vote_refusal(user, approval) is None


def sort_news() -> None:
    news = outbox.due(EMAIL).filter(kind__in=Topic.values)
    if not bursts.is_over(news, bursts.FOR_NEWS):
        return
    people = list(User.objects.exclude(email=""))
    listeners = {topic: [user for user in people if wants(user, topic)] for topic in Topic}
    news = news.select_related("approval__thread", "approval__interrupt").defer(
        *(f"approval__{name}" for name in ("fields", "description", "schema")),
        *(f"approval__thread__{name}" for name in ("state", "input")),
        *(f"approval__interrupt__{name}" for name in ("payload", "conversation")),
    )
    while chunk := list(news[:CHUNK]):
        _sort(chunk, listeners)


@transaction.atomic
def _sort(news: list[Message], listeners: dict[Topic, list[User]]) -> None:
    heard: dict[User, dict[Topic, list[str]]] = defaultdict(lambda: defaultdict(list))
    for item in news:
        topic = Topic(item.kind)
        for user in _hearers(item, listeners[topic]):
            heard[user][topic].append(str(item.approval_id or item.thread_id))
    for user, topics in heard.items():
        letter = _open_letter(user)
        for topic, ids in topics.items():
            _list(letter.details.setdefault(topic, {"ids": [], "more": 0}), ids)
        letter.save()
    Message.objects.filter(id__in=[item.id for item in news]).delete()


def _hearers(item: Message, listeners: list[User]) -> Iterable[User]:
    approval, topic = item.approval, Topic(item.kind)
    if approval is None:
        return listeners
    if topic == Topic.DEADLINE and not _is_for_this_deadline(item, approval):
        return []
    named = (user for user in listeners if item.user_id in (None, user.pk))
    return (user for user in named if concerns(user, topic, approval))


def _is_for_this_deadline(reminder: Message, approval: Approval) -> bool:
    deadline = None if approval.overdue else approval.deadline
    return bool(deadline and deadline.timestamp() == reminder.details["deadline"])


def _list(section: dict[str, Any], ids: list[str]) -> None:
    known = list(dict.fromkeys([*section["ids"], *ids]))
    section["ids"] = known[:LISTED]
    section["more"] += len(known[LISTED:])


@transaction.atomic
def sort_backlog() -> None:
    """Each reviewer is told how much of it is theirs to decide."""
    tallies = bursts.take(EMAIL, Kind.BACKLOG)
    for user in User.objects.exclude(email="") if tallies else ():
        tags = set(audience.reviewing(user))
        theirs = [t for t in tallies if t.requester_id != user.pk and tags.intersection(t.audience)]
        if theirs and wants(user, Topic.ASKED):
            letter = _open_letter(user)
            earlier = Counter(letter.details.get(Kind.BACKLOG, {}))
            letter.details[Kind.BACKLOG] = earlier + bursts.by_graph(theirs)
            letter.save()


def _open_letter(user: User) -> Message:
    letters = Message.objects.filter(user=user, kind=Kind.LETTER)
    unsent = letters.filter(ended_at=None).select_for_update().first()
    if unsent is None:
        return Message(lane=EMAIL, kind=Kind.LETTER, user=user, due_at=_next_turn(user))
    # After an outage its next try may be a day away, and its last. News must not inherit that.
    soon = timezone.now() + PAUSE
    unsent.due_at, unsent.attempts = min(unsent.due_at or soon, soon), min(unsent.attempts, 1)
    return unsent


def _next_turn(user: User) -> datetime:
    now = timezone.now()
    sent = Message.objects.filter(user=user, kind=Kind.LETTER, status=MessageStatus.SENT)
    recent = sent.filter(ended_at__gt=now - LATELY).order_by("-ended_at")
    times = list(recent.values_list("ended_at", flat=True)[:PLENTY])
    return max(now, times[0] + PAUSE) if len(times) == PLENTY and times[0] else now
