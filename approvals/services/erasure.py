"""Erases what an ended thread says about people. Who decided what, and when, stays."""

from typing import Any

from approvals.errors import Conflict
from approvals.models import Content, EventType, SearchText, Thread, ThreadStatus, Vote
from approvals.services import outbox, retention, threads
from approvals.services.actors import Actor
from approvals.services.change import Change

BLANK_VOTE: dict[str, Any] = {"note": "", "edits": {}, "value": None}
BLANK_APPROVAL: dict[str, Any] = {
    **BLANK_VOTE,
    "title": "Erased",
    "fields": {},
    "description": "",
    "editable": [],
    "schema": None,
    "amount": None,
    "currency": "",
}


def preview_erase(change: Change) -> str:
    thread = change.thread
    if thread.status not in (ThreadStatus.FINISHED, ThreadStatus.CLOSED):
        raise Conflict(
            f"Only a finished or closed thread can be erased, and this one is {thread.status}."
        )
    effect = "Erases its payloads, notes, edits and state"
    if thread.started_here:
        return f"{effect}, and deletes its checkpoints."
    return f"{effect}. Its checkpoints are another program's, and stay."


def erase(thread_id: str, *, actor: Actor, reason: str) -> None:
    with threads.intervention(thread_id, actor, reason) as (change, note):
        thread = change.thread
        preview_erase(change)
        _blank_thread(change)
        _blank_questions(thread)
        _delete_contents(thread)
        outbox.forget_notes(thread)
        if thread.started_here:  # Another program's checkpoints are that program's to delete.
            retention.delete_checkpoints([thread.id])
            change.set(thread, pruned_at=thread.pruned_at or change.now)
        change.record(EventType.THREAD_ERASED, actor=actor, reason=note)


def _blank_thread(change: Change) -> None:
    thread = change.thread
    change.set(thread, state=None, input=None, error="", due_at=None, erased_at=change.now)
    if thread.requester_id is None:  # The name is not that of anyone who works here.
        change.set(thread, requested_by="")
    if thread.status == ThreadStatus.CLOSED:  # There it holds a digest of the last question.
        change.set(thread, position="")


def _blank_questions(thread: Thread) -> None:
    thread.interrupts.update(
        payload={}, fingerprint="", schema=None, conversation=[], hazard="", reason=""
    )
    thread.approvals.update(**BLANK_APPROVAL)
    Vote.objects.filter(approval__thread=thread).update(**BLANK_VOTE)
    SearchText.objects.filter(approval__thread=thread).delete()


def _delete_contents(thread: Thread) -> None:
    """The salt goes with each content, so the digest left on its event confirms no guess."""
    events = thread.events.exclude(type=EventType.THREAD_ERASED)
    Content.objects.filter(digest__in=events.values("content_id")).delete()
