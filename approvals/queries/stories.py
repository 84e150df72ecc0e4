"""How an approval stands: whom it needs, how they voted, and what came of it."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import F, Q, prefetch_related_objects

from approvals import config, policy, rights
from approvals.models import (
    Action,
    Approval,
    Delivery,
    Event,
    EventType,
    Thread,
    ThreadStatus,
    User,
    Vote,
)
from approvals.policy import Need
from approvals.queries import paging, visible

# These events hold a whole payload or vote, which the approval's own page shows.
TOLD_ELSEWHERE = (EventType.APPROVAL_CREATED, EventType.APPROVAL_REVISED, EventType.VOTE_CAST)
MOST_LINKS = 100
WITHHELD = "[for other reviewers]"


@dataclass(frozen=True)
class Quorum:
    """One rule, and those whose votes count toward it."""

    need: Need
    voters: list[str]

    @property
    def open_seats(self) -> range:
        return range(min(self.need.approvals - len(self.voters), 10))


@dataclass(frozen=True)
class Ballot:
    vote: Vote
    is_void: bool
    changes: list[tuple[str, Any, Any]]  # Each field, before and after.


@dataclass(frozen=True)
class Outcome:
    tone: str
    sentence: str
    reason: str = ""
    result: dict[str, Any] = field(default_factory=dict)
    asks: list[Approval] = field(default_factory=list)

    @property
    def is_under_way(self) -> bool:
        return self.tone == "running"


def approval(user: User, approval_id: UUID) -> Approval:
    """With the large columns left until they are read."""
    found = (
        visible.approvals(user)
        .select_related("interrupt", "thread", "claimed_by")
        .defer("fields", "interrupt__payload", "interrupt__conversation")
        .defer("thread__state", "thread__input")
        .filter(id=approval_id)
        .first()
    )
    if found is None:
        raise rights.no_such_approval()
    return found


def related(user: User, **filters: Any) -> list[Approval]:
    """Enough of each approval for a link to it."""
    found = visible.approvals(user).filter(**filters)
    found = found.defer("fields", "description", "schema", "edits", "value")
    return list(found.order_by("-created_at", "-position")[:MOST_LINKS])[::-1]


def conversation(user: User, approval: Approval) -> list[dict[str, Any]]:
    """What led to a tool call, less the calls and results that are for other people to see."""
    messages: list[dict[str, Any]] = approval.interrupt.conversation
    if not messages:
        return []
    theirs = visible.approvals(user).filter(thread=approval.thread_id)
    others = Approval.objects.filter(thread=approval.thread_id).exclude(id__in=theirs.values("id"))
    guarded = list(others.exclude(tool="").values_list("tool", flat=True).distinct())
    if not guarded:
        return messages
    allowed = list(theirs.filter(tool__in=guarded).values_list("tool", "fields"))

    def screened_call(call: Any) -> Any:
        match call:
            case {"name": name, "args": args}:
                is_open = name not in guarded or (name, args) in allowed
                return call if is_open else {"name": name, "args": WITHHELD}
        return WITHHELD

    def screened(message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"role": "tool"} if message.get("name") in (*guarded, None):
                return {**message, "content": WITHHELD}
            case {"tool_calls": list(calls)}:
                return {**message, "tool_calls": [screened_call(call) for call in calls]}
        return message

    return [screened(message) for message in messages]


def steps(approval: Approval) -> list[Quorum]:
    votes = [vote for vote in approval.live_votes if vote.action != Action.REJECT]
    counted = policy.tally(approval.needed, [vote.groups for vote in votes], approval.escalated_to)
    return [
        Quorum(need, [votes[place].voter for place in places])
        for need, places in zip(approval.needed, counted, strict=True)
    ]


def ballots(approval: Approval) -> list[Ballot]:
    found = []
    edited: dict[str, Any] = {}
    for vote in approval.loaded_votes:
        changes = [
            (name, edited.get(name, approval.fields.get(name)), after)
            for name, after in vote.edits.items()
        ]
        edited |= vote.edits
        found.append(Ballot(vote, vote.version != approval.version, changes))
    return found


def outcome(user: User, approval: Approval) -> Outcome | None:
    """What became of the decision, or None while there is none."""
    interrupt, thread = approval.interrupt, approval.thread
    if approval.delivery is None:
        return None
    if approval.delivery == Delivery.DROPPED:
        return Outcome("dropped", "The decision was dropped, and not applied.", interrupt.reason)
    if approval.delivery == Delivery.FAILED:
        return Outcome("failed", "The decision failed, and needs an admin.", interrupt.reason)
    if not interrupt.delivery:
        rest = related(user, interrupt=interrupt, status="pending")
        return Outcome("queued", "It is sent once the rest of its batch is decided.", asks=rest)
    if approval.delivery == Delivery.QUEUED and thread.status == ThreadStatus.FAILED:
        return Outcome("failed", "Queued until an admin retries the failed thread.", thread.error)
    if approval.delivery == Delivery.QUEUED:
        return Outcome("running", "Queued for the graph…", interrupt.reason)
    return progress(user, thread)


def progress(user: User, thread: Thread) -> Outcome:
    graph = config.current().graphs.get(thread.graph)
    match thread.status:
        case ThreadStatus.FINISHED if graph and graph.callback:  # We cannot see its run.
            return Outcome("finished", "The program that runs the graph asks nothing more.")
        case ThreadStatus.RUNNING:
            return Outcome("running", "The graph is running…")
        case ThreadStatus.PAUSED:
            asks = related(user, thread=thread, status="pending")
            sentence = f"The graph is paused, waiting on: {', '.join(thread.waiting_on)}."
            return Outcome("paused", sentence, thread.error, asks=asks)
        case ThreadStatus.FINISHED:
            return Outcome("finished", "The graph finished.", result=_result(thread))
        case ThreadStatus.FAILED:
            return Outcome("failed", "The graph failed, and needs an admin.", thread.error)
    return Outcome("closed", "The thread is closed.", thread.error)


def _result(thread: Thread) -> dict[str, Any]:
    graph = config.current().graphs.get(thread.graph)
    if not (graph and graph.result and isinstance(thread.state, dict)):
        return {}
    return {key: thread.state[key] for key in graph.result if key in thread.state}


def timeline(user: User, thread: Thread, cursor: str | None = None) -> paging.Page[Event]:
    """Latest first, without the events of approvals that this person may not see."""
    theirs = visible.approvals(user).filter(thread=thread).values("id")
    events = thread.events.filter(Q(approval=None) | Q(approval__in=theirs))
    events = events.annotate(subject=F("approval__title"))
    page: paging.Page[Event] = paging.page(events, ("-number", "-id"), cursor)
    for event in page.items:
        if event.type in TOLD_ELSEWHERE:
            event.content = None
    prefetch_related_objects(page.items, "content")
    return page
