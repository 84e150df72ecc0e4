"""How an approval or a thread stands now, for someone who has just acted on it."""

from uuid import UUID

from approvals import rows
from approvals.models import Approval, Interrupt, Thread, Vote


def _only(model: type[Interrupt | Thread], alias: str, *names: str) -> rows.Columns:
    others = {field.name for field in model._meta.concrete_fields} - {"id", *names}
    return rows.Columns(model, alias, without=others)


APPROVAL = rows.Columns(Approval, "a")
VOTE = rows.Columns(Vote, "v")
INTERRUPT = _only(Interrupt, "i", "delivery")
THREAD = _only(Thread, "t", "graph", "status", "waiting_on", "error")

ONE_THREAD = f"SELECT {THREAD} FROM approvals_thread t WHERE t.id = %s"
VOTED_APPROVAL = f"""
    SELECT {APPROVAL}, {INTERRUPT}, {THREAD}, {VOTE}
    FROM approvals_approval a
    JOIN approvals_interrupt i ON i.id = a.interrupt_id
    JOIN approvals_thread t ON t.id = a.thread_id
    JOIN approvals_vote v ON v.approval_id = a.id
    WHERE a.id = %s ORDER BY v.created_at, v.id"""


def thread(thread_id: str) -> Thread:
    found: Thread = rows.fetch(ONE_THREAD, [thread_id], THREAD)[0][0]
    return found


def voted_approval(approval_id: UUID) -> Approval:
    """An approval that has at least one vote, with its votes, interrupt and thread."""
    found = rows.fetch(VOTED_APPROVAL, [approval_id], APPROVAL, INTERRUPT, THREAD, VOTE)
    approval: Approval = found[0][0]
    approval.interrupt, approval.thread = found[0][1:3]
    approval.loaded_votes = [row[3] for row in found]
    return approval


def approvals(ids: list[str]) -> list[Approval]:
    """Those of one interrupt, in the order of their calls."""
    return list(
        Approval.objects.filter(id__in=ids).select_related("interrupt").order_by("position")
    )
