"""What happens when a deadline passes, and how an admin moves or escalates one."""

import logging
from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import audience, config, durations
from approvals.errors import Forbidden, Invalid
from approvals.models import Action, Approval, ApprovalStatus, EventType, Role, User
from approvals.services import changes, decisions, threads
from approvals.services.actors import SYSTEM, Actor
from approvals.services.change import Change

logger = logging.getLogger(__name__)

BATCH = 200
NOT_HANDLED = "Acting on the deadline failed, so it is left to an admin. See the worker's log."


def enforce() -> int:
    """Act on a batch of passed deadlines, and return its size. Any worker may, at any time."""
    done = 0
    # The backlog gets only what real deadlines leave of each batch.
    for backlog in (False, True):
        while done < BATCH and _expire_next(_passed().filter(backlog=backlog)):
            done += 1
    return done


def _passed() -> QuerySet[Approval]:
    return Approval.objects.filter(
        status=ApprovalStatus.PENDING, overdue=False, deadline__lte=timezone.now()
    )


def _expire_next(passed: QuerySet[Approval]) -> bool:
    """A thread that someone has locked waits for the next round, and holds up no other."""
    unlocked = passed.select_related("thread").select_for_update(
        of=["thread"], no_key=True, skip_locked=True
    )
    with transaction.atomic():
        approval = unlocked.only("thread__id").order_by("deadline").first()
        if approval and not (_tried(_expire, approval.id) or _tried(_give_up, approval.id)):
            passed.filter(id=approval.id).update(overdue=True)  # Even its log is broken.
    return approval is not None


def _tried(handle: Callable[[Change, Approval], None], approval_id: UUID) -> bool:
    """False where it raised, and so changed nothing."""
    try:
        with changes.of_approval(approval_id) as (change, approval):
            deadline = approval.deadline
            if approval.is_pending and not approval.overdue and deadline and deadline <= change.now:
                change.set(approval, overdue=True)
                handle(change, approval)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("The deadline of approval %s is left to an admin.", approval_id)
        return False
    return True


def _expire(change: Change, approval: Approval) -> None:
    graph = config.current().graphs.get(approval.graph)
    if graph and graph.on_deadline == "reject" and _reject(change, approval, graph):
        return
    change.record(EventType.APPROVAL_OVERDUE, approval)
    if graph and graph.on_deadline == "escalate":
        _escalate(change, approval, graph.escalate_to, actor=SYSTEM, reason="The deadline passed.")


def _give_up(change: Change, approval: Approval) -> None:
    change.record(EventType.APPROVAL_OVERDUE, approval, reason=NOT_HANDLED)


def _reject(change: Change, approval: Approval, graph: config.GraphConfig) -> bool:
    if approval.backlog or Action.REJECT not in approval.actions or not graph.deadline:
        return False
    wait = "its extended deadline" if approval.was_extended else durations.spell(graph.deadline)
    try:
        decisions.overrule(change, approval, actor=SYSTEM, note=f"Auto-rejected after {wait}")
    except Invalid:
        return False
    return True


def preview_extend(change: Change) -> str:
    waiting = threads.pending(change)
    return (
        f"{'Moves' if waiting[0].deadline else 'Sets'} the deadline of {threads.titles(waiting)}."
    )


def extend(thread_id: str, by: timedelta, *, actor: Actor, reason: str) -> None:
    """Counted from the deadline, or from now where that has passed or there is none."""
    if by <= timedelta(0):
        raise Invalid("Extend the deadline by more than nothing.", field="by")
    with threads.intervention(thread_id, actor, reason) as (change, note):
        for approval in threads.pending(change):
            deadline = max(approval.deadline or change.now, change.now) + by
            if deadline - change.now > durations.LONGEST:
                raise Invalid("That deadline would be over 100 years away.", field="by")
            change.set(approval, deadline=deadline, overdue=False)
            change.record(
                EventType.APPROVAL_EXTENDED, approval, actor=actor, reason=note, deadline=deadline
            )


def preview_escalate(change: Change) -> str:
    waiting = threads.pending(change)
    effect = f"Lets the group vote on {threads.titles(waiting)}"
    earlier = ", ".join(sorted({approval.escalated_to for approval in waiting} - {""}))
    return f"{effect}, in place of {earlier}." if earlier else f"{effect}."


def escalate(thread_id: str, group: str, *, actor: Actor, reason: str) -> None:
    """Let a further group vote. The number of votes that are needed stays."""
    group = group.strip().lower()
    with threads.intervention(thread_id, actor, reason) as (change, note):
        members = User.objects.filter(
            is_active=True, roles__contains=[Role.REVIEWER], groups__contains=[group]
        )
        if not members.exists():
            raise Invalid(f"No active reviewer is in the group {group!r}.", field="group")
        own = members.filter(pk=actor.user.pk).first() if actor.user else None
        for approval in threads.pending(change):
            if own and not all(need.admits(own.groups) for need in approval.needed):
                raise Forbidden(
                    f"You review for {group}, and nobody can raise their own rights. "
                    "Ask another admin."
                )
            _escalate(change, approval, group, actor=actor, reason=note)


def _escalate(change: Change, approval: Approval, group: str, *, actor: Actor, reason: str) -> None:
    seen_by = audience.revised(approval.audience, approval.needed, group)
    change.set(approval, escalated_to=group, audience=seen_by)
    change.record(EventType.APPROVAL_ESCALATED, approval, actor=actor, group=group, reason=reason)
