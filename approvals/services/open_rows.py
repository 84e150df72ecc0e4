"""Reads a thread, its open interrupts and their approvals, in one statement."""

from typing import NamedTuple
from uuid import UUID

from approvals import rights, rows
from approvals.errors import NotFound
from approvals.models import Approval, Interrupt, Thread
from approvals.services import outbox

# Large columns stay behind until something asks for them.
THREAD = rows.Columns(Thread, "t", without={"state"})
INTERRUPT = rows.Columns(Interrupt, "i", without={"payload", "conversation"})
APPROVAL = rows.Columns(Approval, "a")

READ = f"""
    SELECT {THREAD}, {INTERRUPT}, {APPROVAL}, t.xmin::text, {outbox.EMAIL_IS_SERVED}
    FROM approvals_thread t
    LEFT JOIN approvals_interrupt i ON i.thread_id = t.id AND i.is_open
    LEFT JOIN approvals_approval a ON a.interrupt_id = i.id
    WHERE t.id = {{}} ORDER BY i.id, a.position"""
READ_THREAD = READ.format("%s")
THREAD_OF_APPROVAL = "SELECT thread_id FROM approvals_approval WHERE id = %s"
READ_THREAD_OF_APPROVAL = READ.format(f"({THREAD_OF_APPROVAL})")


class OpenRows(NamedTuple):
    thread: Thread
    interrupts: list[Interrupt]  # Oldest first, each with its `loaded_approvals`.
    revision: str  # The xmin of the thread's row.
    email_is_on: bool


def of_thread(thread_id: str) -> OpenRows:
    if found := _read(READ_THREAD, thread_id):
        return found
    raise no_such_thread(thread_id)


def of_approval(approval_id: UUID) -> OpenRows:
    if found := _read(READ_THREAD_OF_APPROVAL, approval_id):
        return found
    raise rights.no_such_approval()


def no_such_thread(thread_id: str) -> NotFound:
    return NotFound(f"There is no thread {thread_id!r}.")


def _read(sql: str, key: object) -> OpenRows | None:
    found = rows.fetch(sql, [key], THREAD, INTERRUPT, APPROVAL)
    if not found:
        return None
    thread, *_, revision, email_is_served = found[0]
    interrupts: dict[UUID, Interrupt] = {}
    for _, row, approval, *_ in found:
        if approval:
            if row.id not in interrupts:
                interrupts[row.id], row.loaded_approvals = row, []
            approval.thread, approval.interrupt = thread, interrupts[row.id]
            interrupts[row.id].loaded_approvals.append(approval)
    email_is_on = outbox.email_is_on(email_is_served)
    return OpenRows(thread, list(interrupts.values()), revision, email_is_on)
