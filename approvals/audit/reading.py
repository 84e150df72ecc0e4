"""Reads the log and its rows a thread at a time, so that memory does not grow with the log."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet, TextField
from django.db.models.functions import Cast

from approvals.models import Approval, Content, Event, Thread, Vote
from approvals.models.fields import ValueField

CHUNK = 200
Row = dict[str, Any]


@dataclass(frozen=True)
class Story:
    thread: Thread
    events: list[Event]
    approvals: list[Row]
    votes: list[Row]


def stories() -> Iterator[Story]:
    """Four cursors run side by side, each in the order of thread ids."""
    of_a_thread = Exists(Thread.objects.filter(id=OuterRef("owner")))
    events = Event.objects.annotate(owner=F("thread_id")).filter(of_a_thread)
    approvals = Approval.objects.annotate(owner=F("thread_id"), delivered=F("interrupt__delivery"))
    votes = Vote.objects.annotate(owner=F("approval__thread_id"))
    takers = (
        _by_thread(events.select_related("content").order_by("owner", "number").iterator(CHUNK)),
        _by_thread(_as_stored(approvals.filter(of_a_thread)), itemgetter("owner")),
        _by_thread(_as_stored(votes.filter(of_a_thread)), itemgetter("owner")),
    )
    for thread in Thread.objects.only("log_length", "log_head").order_by("id").iterator(CHUNK):
        yield Story(thread, *(take(thread.id) for take in takers))


def _as_stored(found: QuerySet[Any]) -> Iterator[Row]:
    """Typed values stay text: one that was tampered with may no longer be readable."""
    fields = found.model._meta.concrete_fields
    names = [*(field.attname for field in fields), *found.query.annotations]
    columns = [
        Cast(field.attname, TextField()) if isinstance(field, ValueField) else field.attname
        for field in fields
    ]
    for row in (
        found.order_by("owner").values_list(*columns, *found.query.annotations).iterator(CHUNK)
    ):
        yield dict(zip(names, row, strict=True))


def _by_thread(
    found: Iterator[Any], owner: Callable[[Any], str] = attrgetter("owner")
) -> Callable[[str], list[Any]]:
    """A function that takes the rows of one thread after another."""
    groups = ((key, list(group)) for key, group in groupby(found, owner))
    ahead = next(groups, None)

    def take(thread_id: str) -> list[Any]:
        nonlocal ahead
        if ahead is None or ahead[0] != thread_id:
            return []
        taken, ahead = ahead[1], next(groups, None)
        return taken

    return take


def strays() -> Iterator[str]:
    """Rows that belong to nothing, and so are in no story."""
    threadless = ~Exists(Thread.objects.filter(id=OuterRef("thread_id")))
    searches: dict[str, QuerySet[Any, Any]] = {
        "Thread {!r} is gone, and has events.": (
            Event.objects.filter(threadless, thread__isnull=False).values_list("thread_id")
        ),
        "Approval {} belongs to no thread.": Approval.objects.filter(threadless).values_list("id"),
        "Vote {} belongs to no approval.": Vote.objects.filter(
            ~Exists(Approval.objects.filter(id=OuterRef("approval_id")))
        ).values_list("id"),
        "Content {} belongs to no event.": Content.objects.filter(
            ~Exists(Event.objects.filter(content_id=OuterRef("digest")))
        ).values_list("digest"),
    }
    for wording, found in searches.items():
        for (key,) in found.order_by().distinct().iterator(CHUNK):
            yield wording.format(key)
