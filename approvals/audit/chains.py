"""Whether a chain of events is whole, from its first event to its recorded end."""

from collections.abc import Iterable, Iterator

from approvals.audit.reading import CHUNK, Story
from approvals.models import Event, EventType, SiteLog, Thread


def thread_flaws(story: Story) -> Iterator[str]:
    erasures = (event.number for event in story.events if event.type == EventType.THREAD_ERASED)
    return _flaws(story.events, story.thread, erased_before=max(erasures, default=0))


def site_flaws() -> Iterator[str]:
    events = Event.objects.filter(thread=None).select_related("content").order_by("number")
    for flaw in _flaws(events.iterator(CHUNK), SiteLog.objects.first() or SiteLog()):
        yield f"The site's log: {flaw}"


def _flaws(events: Iterable[Event], end: Thread | SiteLog, erased_before: int = 0) -> Iterator[str]:
    length, head = 0, ""
    for event in events:
        name = f"event {event.number} ({event.type})"
        if event.number > length + 1:
            yield _missing(length + 1, event.number - 1)
        elif event.number <= length:
            yield f"{name} was inserted."
        elif event.hash != event.compute_hash(head):
            yield f"{name} was changed, or does not follow the one before it."
        if flaw := _content_flaw(event, erased_before):
            yield f"the content of {name} {flaw}."
        length, head = event.number, event.hash
    if length < end.log_length:
        yield _missing(length + 1, end.log_length)
    elif length > end.log_length:
        yield f"the chain should end at event {end.log_length}, and goes on to {length}."
    elif head != end.log_head:
        yield "the last event is not the one that was recorded."


def _content_flaw(event: Event, erased_before: int) -> str:
    if content := getattr(event, "content", None):
        return "" if content.compute_digest() == content.digest else "was changed"
    erased = event.number < erased_before and event.type != EventType.THREAD_ERASED
    return "is missing, and was not erased" if event.content_id and not erased else ""


def _missing(first: int, last: int) -> str:
    return (
        f"event {first} is missing." if first == last else f"events {first} to {last} are missing."
    )
