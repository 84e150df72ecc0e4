"""Turns a pause into an interrupt with its approvals, and keeps those in line with the config."""

from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any

from approvals import audience, dialects, masks, rows, values
from approvals.config import GraphConfig
from approvals.dialects import Pause, Question, redacted
from approvals.errors import Invalid
from approvals.models import Approval, EventType, Interrupt
from approvals.services import terms
from approvals.services.change import Change

LARGEST_PAYLOAD = 16 * 2**20
CONVERSATION_LENGTH = 30
LONGEST_MESSAGE = 10_000


class Reading:
    """A pause in the form that is stored: plain, masked, and split into questions."""

    def __init__(self, pause: Pause, graph: GraphConfig, in_hand: Any) -> None:
        self.graph = graph
        try:
            payload = values.plain(pause.payload)
            if (size := len(values.dumps(payload))) > LARGEST_PAYLOAD:
                raise Invalid(
                    f"It takes {size >> 20} MB, and the limit is {LARGEST_PAYLOAD >> 20}."
                )
        except (Invalid, ValueError) as error:
            payload = {}
            pause = replace(pause, payload={}, hazard=f"The payload cannot be shown. {error}")
        self.pause = pause
        self.fingerprint = pause.fingerprint or values.fingerprint([payload, pause.schema])
        self._sources = (payload, in_hand)
        self.mask = masks.Mask(graph.mask, *self._sources)
        self.payload = self.mask(payload)
        self.dialect = dialects.recognise(pause)

    @property
    def stored(self) -> Pause:
        return replace(self.pause, payload=self.payload)

    @property
    def is_redacted(self) -> bool:
        """Whether masks have taken something from the only payload that we will ever have."""
        if not self.graph.callback:
            return False
        return self.fingerprint != values.fingerprint([self.payload, self.pause.schema])

    @cached_property
    def questions(self) -> list[Question]:
        replies = self.graph.replies(self.pause.path)
        asked = [self._stored(one) for one in self.dialect.questions(self.pause, replies)]
        if self.is_redacted:
            return redacted.answerable(self.dialect, self.stored, replies, asked)
        return asked

    def _stored(self, question: Question) -> Question:
        fields = self.mask(values.plain(question.fields))
        editable = [name for name in question.editable if not masks.is_masked(fields[name])]
        return replace(
            question,
            fields=fields,
            actions=[] if self.pause.hazard else list(question.actions),
            editable=[name for name in editable if name == values.printable(name)],
            tool=values.printable(question.tool),
            description=values.printable(self.mask(question.description)),
        )

    @property
    def conversation(self) -> list[Any]:
        """What led to a tool call."""
        if not any(question.tool for question in self.questions):
            return []
        messages = readable(list(self.pause.messages[-CONVERSATION_LENGTH:]))
        mask = masks.Mask(self.graph.mask, messages, *self._sources)
        return [_shortened(message) for message in mask(messages) if isinstance(message, dict)]


def readable(value: Any) -> Any:
    try:
        return values.plain(value)
    except Invalid as error:
        return str(error)


def _shortened(message: dict[str, Any]) -> dict[str, Any]:
    content = message.get("content", "")
    if isinstance(content, list):  # Blocks, of which images and the like are only named.
        content = "\n".join(
            str(block.get("text", f"[{block.get('type')}]") if isinstance(block, dict) else block)
            for block in content
        )
    text = values.to_text(content)
    return {**message, "content": text[:LONGEST_MESSAGE] + "…" * (len(text) > LONGEST_MESSAGE)}


def open_interrupt(change: Change, reading: Reading, asked_at: datetime, *, backlog: bool) -> None:
    pause, thread = reading.pause, change.thread
    interrupt = rows.new(
        Interrupt,
        thread_id=thread.id,
        key=pause.id,
        path=list(pause.path),
        dialect=reading.dialect.NAME,
        payload=reading.payload,
        fingerprint=reading.fingerprint,
        schema=pause.schema,
        conversation=reading.conversation,
        hazard=pause.hazard,
    )
    interrupt.loaded_approvals = []
    change.interrupts.append(interrupt)
    change.add(interrupt)
    for position, question in enumerate(reading.questions):
        approval = rows.new(
            Approval,
            position=position,
            graph=thread.graph,
            node=pause.path[-1] if pause.path else "",
            created_at=asked_at,
            backlog=backlog,
            audience=list(map(audience.person, audience.requesters(thread))),
            **vars(question),
        )
        approval.thread, approval.interrupt = thread, interrupt
        interrupt.loaded_approvals.append(approval)
        change.add(approval)
        change.set(approval, **terms.terms(reading.graph, approval))
        change.set(approval, **_deadline(change, reading.graph, approval))
        change.add(terms.search_text(approval))
        change.record(EventType.APPROVAL_CREATED, approval, **approval.facts)


def refresh(change: Change, interrupt: Interrupt, reading: Reading) -> None:
    """The same question, perhaps under a new config. Decided approvals stay as they were seen."""
    if interrupt.hazard != reading.pause.hazard:
        change.set(interrupt, hazard=reading.pause.hazard)
    for approval, question in zip(interrupt.loaded_approvals, reading.questions, strict=True):
        if not approval.is_pending:
            continue
        revised = change.update(approval, vars(question))
        revised |= change.update(approval, terms.terms(reading.graph, approval))
        revised |= change.update(approval, _deadline(change, reading.graph, approval))
        if revised:
            change.set(interrupt, payload=reading.payload, conversation=reading.conversation)
            approval.search_texts.all().delete()  # They may hold what is now masked.
            change.add(terms.search_text(approval))
            change.record(EventType.APPROVAL_REVISED, approval, **approval.facts)


def _deadline(change: Change, graph: GraphConfig, approval: Approval) -> dict[str, Any]:
    """The clock starts once people can see the approval. A new config never shortens it."""
    if graph.deadline is None:
        lifted = approval.deadline and not approval.was_extended
        return {"deadline": None, "overdue": False} if lifted else {}
    if approval.deadline:
        longer = approval.created_at + graph.deadline
        return {"deadline": longer, "overdue": False} if longer > approval.deadline else {}
    deadline = (approval.created_at if approval.backlog else change.now) + graph.deadline
    return {"deadline": deadline}
