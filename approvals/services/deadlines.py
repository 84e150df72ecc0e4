"""What happens when a deadline passes, and how an admin moves or escalates one."""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from approvals import audience, config, durations
from approvals.errors import Invalid
from approvals.models import Action, Approval, ApprovalStatus, EventType
from approvals.services import change as changes
from approvals.services import decisions, threads
from approvals.services.actors import SYSTEM, Actor
from approvals.services.change import Change

BATCH = 200


def enforce() -> int:
    """Act on a batch of passed deadlines, and return its size. Any worker may, at any time."""
    passed = Approval.objects.filter(
        status=ApprovalStatus.PENDING, overdue=False, deadline__lte=timezone.now()
    )
    ids = list(passed.order_by("deadline").values_list("id", flat=True)[:BATCH])
    for approval_id in ids:
        _expire(approval_id)
    return len(ids)


def _expire(approval_id: UUID) -> None:
    with changes.of_approval(approval_id) as (change, approval):
        deadline = approval.deadline
        if not approval.is_pending or approval.overdue or not deadline or deadline > change.now:
            return
        change.set(approval, overdue=True)
        graph = config.current().graphs.get(approval.graph)
        if graph and graph.on_deadline == "reject" and _reject(change, approval, graph):
            return
        change.record(EventType.APPROVAL_OVERDUE, approval)
        if graph and graph.on_deadline == "escalate":
            _escalate(
                change, approval, graph.escalate_to, actor=SYSTEM, reason="The deadline passed."
            )


def _reject(change: Change, approval: Approval, graph: config.GraphConfig) -> bool:
    if approval.backlog or Action.REJECT not in approval.actions or not graph.deadline:
        return False
    extended = approval.events.filter(type=EventType.APPROVAL_EXTENDED).exists()
    wait = "its extended deadline" if extended else durations.spell(graph.deadline)
    try:
        decisions.overrule(change, approval, actor=SYSTEM, note=f"Auto-rejected after {wait}")
    except Invalid:
        return False
    return True


def extend(thread_id: str, by: timedelta, *, actor: Actor, reason: str) -> None:
    """Counted from the deadline, or from now where that has passed or there is none."""
    with threads.intervention(thread_id, actor, reason) as (change, note):
        for approval in threads.pending(change):
            deadline = max(approval.deadline or change.now, change.now) + by
            change.set(approval, deadline=deadline, overdue=False)
            change.record(
                EventType.APPROVAL_EXTENDED, approval, actor=actor, reason=note, deadline=deadline
            )


def escalate(thread_id: str, group: str, *, actor: Actor, reason: str) -> None:
    """Let a further group vote. The number of votes that are needed stays."""
    if not (group := group.strip().lower()):
        raise Invalid("Name the group to escalate to.", field="group")
    with threads.intervention(thread_id, actor, reason) as (change, note):
        for approval in threads.pending(change):
            _escalate(change, approval, group, actor=actor, reason=note)


def _escalate(change: Change, approval: Approval, group: str, *, actor: Actor, reason: str) -> None:
    seen_by = audience.revised(approval.audience, approval.needed, group)
    change.set(approval, escalated_to=group, audience=seen_by)
    change.record(EventType.APPROVAL_ESCALATED, approval, actor=actor, group=group, reason=reason)
