"""Puts a message into words, from how things stand at the moment of sending."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.text import Truncator

from approvals import durations, markup
from approvals.channels.base import TEST_TEXT, count_in_words, link
from approvals.channels.email import sorting
from approvals.lanes import Kind
from approvals.models import Approval, Delivery, Message, Thread, ThreadStatus, Topic, User
from approvals.services import passwords
from approvals.templatetags.pages import thread_url

LONGEST_REMARK = 500
WORDINGS = {  # For one, for many, and where to find the rest.
    Topic.UNDELIVERED: ("Your decision did not arrive", "decisions did not arrive", "/inbox/"),
    Topic.FAILED: ("Thread failed", "threads failed", "/admin/"),
    Topic.ESCALATED: ("Escalated", "approvals were escalated", "/inbox/"),
    Topic.DEADLINE: ("Deadline near", "approvals are near their deadline", "/inbox/"),
    Topic.ASKED: ("Approval needed", "approvals need you", "/inbox/"),
    Topic.OUTCOME: ("Outcome", "of your requests have an outcome", "/runs/"),
}


@dataclass
class Item:
    title: str
    url: str
    about: str = ""
    remark: str = ""


@dataclass
class Section:
    heading: str
    items: list[Item] = field(default_factory=list)
    text: str = ""
    url: str = ""
    action: str = ""  # The words on the link to `url`.


def sections(message: Message, user: User) -> list[Section]:
    """None, where nothing is left to say."""
    if message.kind == Kind.TEST:
        return [Section("Test message", text=TEST_TEXT)]
    if message.kind == Kind.PASSWORD_RESET:
        return _password_reset(message, user)
    found = [
        _news(user, topic, message.details[topic])
        for topic in WORDINGS
        if topic in message.details and sorting.wants(user, topic)
    ]
    if Kind.BACKLOG in message.details and sorting.wants(user, Topic.ASKED):
        heading = count_in_words(message.details[Kind.BACKLOG])
        text = "These were already paused when reviewdash found them."
        found.append(Section(heading, text=text, url=link("/inbox/"), action="Open the inbox"))
    return [section for section in found if section.items or section.url or section.text]


def subject(parts: list[Section]) -> str:
    if len(parts) == 1 and len(parts[0].items) == 1 and not parts[0].url:
        return _line(f"{parts[0].heading}: {parts[0].items[0].title}")
    return _line("; ".join(section.heading for section in parts))


def _password_reset(message: Message, user: User) -> list[Section]:
    life = timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)
    if timezone.now() - message.created_at >= life or passwords.link_refusal(user):
        return []
    text = (
        f"{message.details.get('admin', 'Someone')} asked for a link to choose a password for "
        f"{user.username}. It works once, within {durations.spell(life)}. If you did not expect "
        "it, ignore this message: nothing has changed."
    )
    url = passwords.link_for(user)
    return [Section("Choose your password", text=text, url=url, action="Choose a password")]


def _news(user: User, topic: Topic, listed: dict[str, Any]) -> Section:
    one, many, rest = WORDINGS[topic]
    if topic == Topic.FAILED:
        threads = Thread.objects.filter(id__in=listed["ids"], status=ThreadStatus.FAILED)
        items = list(map(_failure, threads.defer("state", "input").order_by("changed_at")))
    else:
        named = Approval.objects.filter(id__in=listed["ids"]).select_related("thread")
        approvals = [a for a in named.order_by("id") if sorting.concerns(user, topic, a)]
        items = [_approval(topic, approval) for approval in approvals]
        if topic == Topic.OUTCOME and approvals:
            one = f"Your request was {approvals[0].status}"
    count = len(items) + listed["more"]
    section = Section(one if count == 1 else f"{count:,} {many}", items)
    if listed["more"]:
        section.url, section.action = link(rest), f"See {listed['more']:,} more"
    return section


def _failure(thread: Thread) -> Item:
    url = link(thread_url(thread.id))
    return Item(_line(thread.id), url, thread.graph, _line(thread.error))


def _approval(topic: Topic, approval: Approval) -> Item:
    about = [approval.graph, approval.thread_id]
    if approval.is_pending and approval.deadline:
        due = "overdue since" if approval.overdue else "due"
        about.append(f"{due} {approval.deadline:%Y-%m-%d %H:%M} UTC")
    url = link(approval.get_absolute_url())
    remark = _remark(topic, approval)
    return Item(_line(approval.title), url, _line(" · ".join(about)), _line(remark))


def _remark(topic: Topic, approval: Approval) -> str:
    if topic == Topic.ESCALATED:
        return f"Escalated to {approval.escalated_to}."
    if approval.is_pending:
        return ""
    by = f" by {approval.decided_by}" if approval.decided_by else ""
    edited = ", with edits" if approval.edits and approval.status == "approved" else ""
    outcome = f"{approval.get_status_display()}{by}{edited}."
    if approval.delivery in (Delivery.DROPPED, Delivery.FAILED):
        fate = "was dropped" if approval.delivery == Delivery.DROPPED else "could not be delivered"
        return f"{outcome} The decision {fate}. {approval.interrupt.reason}"
    return f"{outcome} {approval.note}"


def _line(text: str) -> str:
    """On one line, so that a payload can forge neither a header nor a paragraph of ours."""
    return Truncator(markup.spelled(" ".join(text.split()))).chars(LONGEST_REMARK)
