"""How an approval or a thread stands now, for someone who has just acted on it."""

from approvals import rows
from approvals.models import Approval, Interrupt, Thread

STANDING = """
    SELECT t.status, t.waiting_on, t.error, t.log_length,
        (SELECT delivery FROM approvals_interrupt WHERE id = %s)
    FROM approvals_thread t WHERE t.id = %s"""


def refresh(thread: Thread, interrupt: Interrupt | None) -> None:
    """Bring up to date what a run changes and a reply shows."""
    (found,) = rows.query(STANDING, interrupt and interrupt.id, thread.id)
    thread.status, thread.waiting_on, thread.error, thread.log_length, delivery = found
    if interrupt:
        interrupt.delivery = delivery


def approvals(ids: list[str]) -> list[Approval]:
    """Those of one interrupt, in the order of their calls."""
    return list(
        Approval.objects.filter(id__in=ids).select_related("interrupt").order_by("position")
    )
