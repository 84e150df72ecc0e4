"""How an approval or a thread stands now, for someone who has just acted on it."""

from approvals import rows
from approvals.models import Approval, Thread

STANDING = {"id", "graph", "status", "waiting_on", "error"}
THREAD = rows.Columns(Thread, "t", without={field.name for field in Thread._meta.fields} - STANDING)

ONE_THREAD = f"SELECT {THREAD} FROM approvals_thread t WHERE t.id = %s"
OUTCOME = """
    SELECT i.delivery, t.status
    FROM approvals_interrupt i JOIN approvals_thread t ON t.id = i.thread_id WHERE i.id = %s"""


def thread(thread_id: str) -> Thread:
    found: Thread = rows.fetch(ONE_THREAD, [thread_id], THREAD)[0][0]
    return found


def with_outcome(decided: Approval) -> Approval:
    """Bring up to date what still changes after a decision: its delivery and its thread."""
    ((decided.interrupt.delivery, decided.thread.status),) = rows.query(
        OUTCOME, decided.interrupt_id
    )
    return decided


def approvals(ids: list[str]) -> list[Approval]:
    """Those of one interrupt, in the order of their calls."""
    return list(
        Approval.objects.filter(id__in=ids).select_related("interrupt").order_by("position")
    )
