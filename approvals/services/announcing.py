"""Which messages an event calls for. They are written by the statement that writes the event."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from approvals import audience, config, lanes, rows
from approvals.lanes import Kind
from approvals.models import Approval, EventType, Message, Topic
from approvals.services import notices, outbox
from approvals.services.actors import SYSTEM, Actor

if TYPE_CHECKING:
    from approvals.services.change import Change

LONGEST_NOTICE = timedelta(days=1)  # Of a deadline. A short one gets half of its time.

WEBHOOK_TYPES = {
    EventType.APPROVAL_CREATED,
    EventType.APPROVAL_DECIDED,
    EventType.APPROVAL_WITHDRAWN,
    EventType.THREAD_FAILED,
}
TOPICS = {
    EventType.APPROVAL_CREATED: Topic.ASKED,
    EventType.APPROVAL_ESCALATED: Topic.ESCALATED,
    EventType.APPROVAL_DECIDED: Topic.OUTCOME,
    EventType.APPROVAL_WITHDRAWN: Topic.OUTCOME,
    EventType.DECISION_DROPPED: Topic.UNDELIVERED,
    EventType.DECISION_FAILED: Topic.UNDELIVERED,
    EventType.THREAD_FAILED: Topic.FAILED,
}
Wanted = Iterator[dict[str, Any]]  # The columns of each message.


def announce(change: "Change", event: EventType, approval: Approval | None, actor: Actor) -> None:
    if event == EventType.THREAD_FAILED:
        notices.of_failure(change)
    wanted = [*_webhooks(event), *_slack(change, event, approval)]
    if (approval or event in TOPICS) and change.email_is_on:
        wanted += _email(change, event, approval, actor)
    for columns in wanted:
        if approval and approval.backlog and event == EventType.APPROVAL_CREATED:
            columns["kind"] = Kind.BACKLOG
        about = {"thread_id": change.thread.id, "approval_id": approval and approval.id}
        times = {"created_at": change.now, "due_at": change.now}
        outbox.add(change.batch, rows.new(Message, **about | times | columns))


def _webhooks(event: EventType) -> Wanted:
    if event in WEBHOOK_TYPES:
        yield from ({"lane": lane, "kind": event} for lane in lanes.webhooks())


def _slack(change: "Change", event: EventType, approval: Approval | None) -> Wanted:
    graph = config.current().graphs.get(change.thread.graph)
    if not graph or not lanes.slack_channels(graph):
        return
    is_new = event == EventType.APPROVAL_CREATED
    # An edit or a response can bring an approval under a rule that has a channel of its own.
    if approval and (is_new or (event == EventType.VOTE_CAST and approval.versions[1:])):
        yield from ({"lane": lane, "kind": Kind.CARD} for lane in lanes.of_cards(graph, approval))
    if (approval and not is_new) or event == EventType.THREAD_ERASED:
        yield {"lane": lanes.SLACK_UPDATES, "kind": Kind.UPDATE}


def _email(change: "Change", event: EventType, approval: Approval | None, actor: Actor) -> Wanted:
    topic = TOPICS.get(event)
    if topic == Topic.OUTCOME:
        for requester in audience.requesters(change.thread):  # The next turn may have others.
            yield {"lane": lanes.EMAIL, "kind": topic, "user_id": requester}
    elif topic == Topic.ESCALATED and approval and approval.backlog and actor == SYSTEM:
        return  # Its summary has said all there is to say.
    elif topic:
        yield {"lane": lanes.EMAIL, "kind": topic}
    if approval and approval.deadline and _sets_deadline(change, event, approval):
        notice = min(LONGEST_NOTICE, (approval.deadline - change.now) / 2)
        yield {
            "lane": lanes.EMAIL,
            "kind": Topic.DEADLINE,
            "due_at": approval.deadline - notice,
            "details": {"deadline": approval.deadline.timestamp()},
        }


def _sets_deadline(change: "Change", event: EventType, approval: Approval) -> bool:
    if event in (EventType.APPROVAL_CREATED, EventType.APPROVAL_REVISED):
        span = change.graph.deadline
        return bool(span and not approval.backlog and approval.deadline == change.now + span)
    return event == EventType.APPROVAL_EXTENDED and not approval.backlog
