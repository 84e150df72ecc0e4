"""Votes, and the decisions that they add up to. Every way of deciding comes through here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

from approvals import audience, dialects, edits, field_types, policy, rights, rows, values
from approvals.dialects import Answer, Pause, breakpoints, schemas
from approvals.errors import Conflict, Invalid
from approvals.models import (
    Action,
    Approval,
    ApprovalStatus,
    Delivery,
    EventType,
    Role,
    ThreadStatus,
    Vote,
)
from approvals.services import changes, interrupts, terms
from approvals.services.actors import Actor
from approvals.services.change import Change

LONGEST_NOTE = 10_000
OUTCOMES: dict[str, ApprovalStatus] = {
    Action.APPROVE: ApprovalStatus.APPROVED,
    Action.REJECT: ApprovalStatus.REJECTED,
    Action.RESPOND: ApprovalStatus.ANSWERED,
}
NO_VALUE: Any = object()  # None, False and "" are all answers.


def decide(
    approval_id: UUID,
    *,
    actor: Actor,
    action: str,
    note: str = "",
    edits: Mapping[str, Any] | None = None,
    value: Any = NO_VALUE,
    version: int | None = None,
) -> Approval:
    """Cast one person's vote. Where that settles it, queue the resume in the same transaction.

    `edits` and `value` are JSON values. `version` is the one that the person saw.
    """
    actor.require(Role.REVIEWER)

    def vote(change: Change) -> Approval:
        approval = change.approval(approval_id)
        if approval.is_pending:  # Today's rules count, not those of the day it was asked.
            change.update(approval, terms.terms(change.graph, approval))
        if actor.user and (refusal := rights.vote_refusal(actor.user, approval)):
            raise refusal
        _require_current(approval, version)
        answer = _check(change, approval, Answer(action, note, actor.name, edits or {}, value))
        _cast(change, approval, answer, actor)
        voters = [vote.groups for vote in approval.live_votes]
        if action == Action.REJECT or policy.is_met(approval.needed, voters, approval.escalated_to):
            _conclude(change, approval, answer, actor)
        return approval

    return changes.apply(changes.read_by_approval(approval_id), vote)


def overrule(change: Change, approval: Approval, *, actor: Actor, note: str) -> None:
    """Reject, whatever the rules ask, for an admin or a deadline. Nothing approves that way."""
    actor.require(Role.ADMIN)
    if not approval.is_pending:
        raise rights.already_ended(approval)
    answer = _check(change, approval, Answer(Action.REJECT, note, actor.name, value=NO_VALUE))
    _cast(change, approval, answer, actor)
    _conclude(change, approval, answer, actor)


def clean_note(note: str, *, name: str = "The note") -> str:
    note = note.replace("\r\n", "\n").strip()
    if len(note) > LONGEST_NOTE:
        raise Invalid(f"{name} is longer than {LONGEST_NOTE:,} characters.", field="note")
    values.require_storable(note, name, field="note")
    return note


def _require_current(approval: Approval, version: int | None) -> None:
    if (1 if version is None else version) != approval.version:
        editor = f" by {approval.live_votes[0].voter}" if approval.edits else ""
        raise Conflict(
            f"This was changed{editor} since you read it, and is now at version "
            f"{approval.version}. Read it again before you vote."
        )


def _check(change: Change, approval: Approval, answer: Answer) -> Answer:
    """The answer, cleaned and typed. A wrong reply would jam the thread for good."""
    if approval.interrupt.hazard:
        raise Invalid(approval.interrupt.hazard)
    if answer.action not in approval.actions:
        offered = ", ".join(approval.actions) or "none"
        raise Invalid(f"{answer.action!r} is not offered here. The actions are: {offered}.")
    if answer.edits and answer.action != Action.APPROVE:
        raise Invalid("Edits go only with approve.")
    answer = replace(
        answer,
        note=clean_note(answer.note),
        edits=_typed_edits(approval, answer.edits),
        value=_checked_value(approval, answer),
    )
    if answer.edits or approval.interrupt.schema is not None:
        _rehearse_reply(change, approval, answer)
    return answer


def _checked_value(approval: Approval, answer: Answer) -> Any:
    if answer.action != Action.RESPOND:
        if answer.value not in (NO_VALUE, None):
            raise Invalid("A value goes only with respond.", field="value")
        return None
    if answer.value is NO_VALUE:
        raise Invalid("To respond, give a value.", field="value")
    values.require_storable(answer.value, "The value", field="value")
    schemas.enforce(approval.schema, answer.value)
    return answer.value


def _typed_edits(approval: Approval, given: Mapping[str, Any]) -> dict[str, Any]:
    """Only what really changes, each in its field's own type."""
    typed = {}
    for name, value in given.items():
        if name not in approval.editable:
            allowed = ", ".join(approval.editable) or "none"
            raise Invalid(f"{name!r} cannot be edited. Editable fields: {allowed}.", field=name)
        values.require_storable(value, name, field=name)
        value = edits.from_json(name, value, like=field_types.like(approval, name))  # noqa: PLW2901
        values.require_storable(value, name, field=name)
        current = approval.current_fields[name]
        if value != current or type(value) is not type(current):
            typed[name] = value
    return typed


def _rehearse_reply(change: Change, approval: Approval, answer: Answer) -> None:
    """Build the reply as a worker will, and hold it to the graph's schema."""
    interrupt = approval.interrupt
    whole = replace(answer, edits={**approval.edits, **answer.edits})
    others = Answer(Action.REJECT)
    answers = [whole if one is approval else others for one in interrupt.loaded_approvals]
    pause = Pause(interrupt.key, interrupt.payload, schema=interrupt.schema)
    replies = change.graph.replies(interrupt.path)
    schemas.enforce(
        pause.schema, dialects.BY_NAME[interrupt.dialect].reply(pause, replies, answers)
    )


def _cast(change: Change, approval: Approval, answer: Answer, actor: Actor) -> None:
    if answer.edits or _departs_from(approval.live_votes, answer):
        change.set(approval, version=approval.version + 1, edits={**approval.edits, **answer.edits})
    vote = rows.new(
        Vote,
        approval_id=approval.id,
        version=approval.version,
        user_id=actor.user.pk if actor.user else None,
        voter=actor.name,
        groups=actor.user.groups if actor.user else [],
        channel=actor.channel,
        action=answer.action,
        note=answer.note,
        edits=answer.edits,
        value=answer.value,
        created_at=change.now,
    )
    change.add(vote)
    approval.loaded_votes.append(vote)
    change.set(approval, vote_count=approval.vote_count + 1, claimed_by_id=None)
    change.set(approval, voters=sorted({*approval.voters, actor.name}))
    if actor.user and actor.channel != "admin":
        change.set(approval, audience=sorted({*approval.audience, audience.person(actor.user.pk)}))
    if answer.edits or answer.action == Action.RESPOND:
        change.update(approval, terms.terms(change.graph, approval))
    if answer.note or answer.edits or answer.value is not None:
        change.add(terms.search_text(approval))
    facts = {**vote.facts, "standing": approval.standing}
    change.record(EventType.VOTE_CAST, approval, actor=actor, outcome=vote.action, **facts)


def _departs_from(live: list[Vote], answer: Answer) -> bool:
    """People who respond must agree on the value. Another value, like an edit, starts afresh."""
    if not live or answer.action == Action.REJECT:
        return False
    proposed = values.fingerprint([live[0].action, live[0].value])
    return proposed != values.fingerprint([answer.action, answer.value])


def _conclude(change: Change, approval: Approval, answer: Answer, actor: Actor) -> None:
    status = OUTCOMES[answer.action]
    change.set(approval, status=status, decided_at=change.now, decided_by=actor.name)
    change.set(approval, note=answer.note, value=answer.value)
    change.record(EventType.APPROVAL_DECIDED, approval, actor=actor, outcome=status)
    interrupt = approval.interrupt
    if interrupt.dialect == breakpoints.NAME and answer.action == Action.REJECT:
        interrupts.end(change, interrupt, Delivery.DELIVERED)
        interrupts.close_thread(change, f"Rejected at a breakpoint by {actor.name}.", actor=actor)
    elif not any(sibling.is_pending for sibling in interrupt.loaded_approvals):
        change.set(interrupt, delivery=Delivery.QUEUED)
        if change.thread.status != ThreadStatus.FAILED:  # There it waits for an admin's retry.
            change.move(ThreadStatus.RUNNING)
            change.wake()


def answer_of(approval: Approval) -> Answer:
    """A decided approval, as its dialect takes it."""
    action = next(action for action, status in OUTCOMES.items() if status == approval.status)
    edited = approval.edits if action == Action.APPROVE else {}
    return Answer(action, approval.note, approval.decided_by, edited, approval.value)
