"""Does what is due on one thread, under its lock."""

from collections.abc import Mapping

from approvals import rows
from approvals.models import Thread, ThreadStatus
from approvals.runtime import Runtime, Unavailable
from approvals.runtime.local import stopping
from approvals.services import postponing, progress
from approvals.services.change import THREAD
from approvals.worker import locks

IF_DUE = f"SELECT {THREAD} FROM approvals_thread t WHERE id = %s AND due_at IS NOT NULL"
IS_DUE = "SELECT FROM approvals_thread WHERE id = %s AND due_at <= now()"


def tend(thread_id: str, runtimes: Mapping[str, Runtime], *, may_run: bool = True) -> None:
    """A job that finds the lock taken leaves, so the holder checks once more after unlocking."""
    while not stopping.is_set():
        with locks.try_lock(thread_id) as locked:
            if not locked or not _work(thread_id, runtimes, may_run=may_run):
                return
        if not rows.query(IS_DUE, thread_id):
            return


def _work(thread_id: str, runtimes: Mapping[str, Runtime], *, may_run: bool) -> bool:
    """False where the work is left to another job."""
    for (thread,) in rows.fetch(IF_DUE, [thread_id], THREAD):
        runtime = runtimes.get(thread.graph)
        if runtime is None or (thread.status == ThreadStatus.RUNNING and not may_run):
            return False
        _drive(thread, runtime, may_run=may_run)
    return True


def _drive(thread: Thread, runtime: Runtime, *, may_run: bool) -> None:
    step = None
    try:
        seen = runtime.look(thread)
        while True:
            thread, step = progress.advance(thread, seen, may_run=may_run and not stopping.is_set())
            if step is None:
                return
            seen = runtime.perform(thread, step)
    except Unavailable as problem:
        postponing.postpone(thread, step, str(problem), unread=problem.unread, wait=problem.wait)
