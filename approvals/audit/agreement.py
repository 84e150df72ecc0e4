"""Replays a thread's events, and compares the result with its approvals and votes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from approvals import values
from approvals.audit.reading import Row, Story
from approvals.models import Approval, ApprovalStatus, Delivery, Event, EventType, Vote
from approvals.models.fields import ValueField
from approvals.services import erasure, interrupts

DELIVERIES: dict[str, str] = {kind: delivery for delivery, kind in interrupts.EVENTS.items()}
TYPED = {
    field.name
    for model in (Approval, Vote)
    for field in model._meta.concrete_fields
    if isinstance(field, ValueField)
}


class Replay:
    """What one approval's row, and each of its votes' rows, must hold according to the log."""

    def __init__(self) -> None:
        self.created = False
        self.votes: list[Row] = []
        self.deliveries: set[str] = {"", Delivery.QUEUED}
        self.row: Row = {
            "status": ApprovalStatus.PENDING,
            "decided_at": None,
            "decided_by": "",
            "version": 1,
            "edits": {},
            "note": "",
            "value": None,
            "escalated_to": "",
        }

    def apply(self, event: Event) -> None:
        details = _trusted_details(event)
        match event.type:
            case EventType.APPROVAL_CREATED | EventType.APPROVAL_REVISED:
                self.created |= event.type == EventType.APPROVAL_CREATED
                self.row |= details
            case EventType.VOTE_CAST:
                self._vote(event, details)
            case EventType.APPROVAL_DECIDED:
                last = self.votes[-1] if self.votes else {}
                self.row |= {"note": last.get("note"), "value": last.get("value")}
                self.row |= {"status": event.outcome, "decided_at": event.at}
                self.row["decided_by"] = event.actor
            case EventType.APPROVAL_WITHDRAWN:
                self.row |= {"status": event.outcome, "decided_at": event.at}
                self.row["note"] = details.get("reason", "")
            case EventType.APPROVAL_ESCALATED:
                self._learn("escalated_to", details.get("group"))
            case kind if kind in DELIVERIES:
                self.deliveries = {DELIVERIES[kind]}

    def _vote(self, event: Event, details: Row) -> None:
        self.row |= details.pop("standing", {})
        self._learn("version", details.get("version"))
        self.row["edits"] = {**self.row["edits"], **details.get("edits", {})}
        cast = {"voter": event.actor, "channel": event.channel, "action": event.outcome}
        self.votes.append({**details, **cast, "created_at": event.at})

    def _learn(self, name: str, value: Any) -> None:
        """None stands for a value that was erased from the log, and stays in the row."""
        if value is None:
            self.row.pop(name, None)
        else:
            self.row[name] = value

    def apply_to_thread(self, event: Event) -> None:
        if event.type == EventType.THREAD_RETRIED and Delivery.FAILED in self.deliveries:
            self.deliveries.add(Delivery.QUEUED)
        elif event.type == EventType.THREAD_ERASED:
            self.row |= erasure.BLANK_APPROVAL
            self.votes = [vote | erasure.BLANK_VOTE for vote in self.votes]


def flaws(story: Story) -> Iterator[str]:
    replays = _replay(story.events)
    votes: dict[UUID, list[Row]] = defaultdict(list)
    for vote in sorted(story.votes, key=lambda vote: vote["created_at"]):
        votes[vote["approval_id"]].append(vote)
    for row in story.approvals:
        replay = replays.pop(row["id"], None)
        if replay and replay.created:
            yield from _approval_flaws(row, replay)
            yield from _vote_flaws(votes[row["id"]], replay.votes)
        else:
            yield f"approval {row['id']} has no event that opens it."
    for approval_id in replays:
        yield f"approval {approval_id} is gone, and has events."


def _replay(events: list[Event]) -> dict[UUID, Replay]:
    replays: dict[UUID, Replay] = defaultdict(Replay)
    for event in events:
        if event.approval_id:
            replays[event.approval_id].apply(event)
        elif event.type in (EventType.THREAD_RETRIED, EventType.THREAD_ERASED):
            for replay in replays.values():
                replay.apply_to_thread(event)
    return replays


def _trusted_details(event: Event) -> Row:
    content = getattr(event, "content", None)
    return event.details if content and content.compute_digest() == content.digest else {}


def _approval_flaws(row: Row, replay: Replay) -> Iterator[str]:
    voters = sorted({vote["voter"] for vote in replay.votes})
    differing = _differing(row, {**replay.row, "vote_count": len(replay.votes), "voters": voters})
    decided = row["status"] not in (ApprovalStatus.PENDING, ApprovalStatus.WITHDRAWN)
    if decided and row["delivered"] not in replay.deliveries:
        differing.append("delivery")
    if differing:
        yield f"approval {row['id']} disagrees with its events on {', '.join(differing)}."


def _vote_flaws(rows: list[Row], logged: list[Row]) -> Iterator[str]:
    unmatched = list(logged)
    for row in rows:
        # An erased event no longer names its vote, and is known by its time.
        candidates = [vote for vote in unmatched if vote.get("id") == row["id"]] or [
            vote
            for vote in unmatched
            if "id" not in vote and vote["created_at"] == row["created_at"]
        ]
        if not candidates:
            yield f"vote {row['id']} by {row['voter']!r} has no event."
            continue
        vote = min(candidates, key=lambda vote: len(_differing(row, vote)))
        unmatched.remove(vote)
        if differing := _differing(row, vote):
            yield f"vote {row['id']} disagrees with its event on {', '.join(differing)}."
    for vote in unmatched:
        yield f"the vote by {vote['voter']!r} at {vote['created_at']:%F %T} UTC is gone."


def _differing(row: Row, expected: Row) -> list[str]:
    return [
        name for name in expected if name in row and not _agree(name, row[name], expected[name])
    ]


def _agree(name: str, stored: Any, expected: Any) -> bool:
    if name in TYPED:
        return bool((stored or "null") == values.dumps(expected))
    return bool(stored == expected)
