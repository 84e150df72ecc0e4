"""The form on an approval: its fields, some of them editable, a note and a response."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from approvals import edits, field_types, markup, values
from approvals.errors import Invalid, Refusal
from approvals.forms.response import ResponseForm
from approvals.models import Action, Approval

MOST_FIELDS = 200
LONGEST_INLINE = 32  # What a box shows in full, even on a phone.
EDITABLE_ROOM = 200_000  # Characters, for all of the boxes together.
STOCK_DESCRIPTION = "Tool execution requires approval\n\nTool: {}\nArgs: {}"


@dataclass(frozen=True)
class Editor:
    original: str
    text: str
    is_wrong: bool

    @property
    def digest(self) -> str:
        return digest_of(self.original)

    @property
    def is_changed(self) -> bool:
        return digest_of(self.text) != self.digest

    @property
    def is_inline(self) -> bool:
        """Whether the box can stand in for the value, since it hides none of it."""
        both = self.original + self.text
        return len(self.original) <= LONGEST_INLINE and both.isprintable() and _is_seen(both)


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    html: str
    before: str  # What the graph asked, where a vote has edited it since.
    editor: Editor | None


class DecisionForm:
    def __init__(
        self, approval: Approval, data: Mapping[str, Any] | None = None, *, may_edit: bool = False
    ) -> None:
        self.approval, self.data, self.may_edit = approval, data or {}, may_edit
        self.note = self.data.get("note", "")
        self.refusal: Refusal | None = None
        self.render = markup.Renderer()
        self._room = EDITABLE_ROOM

    @cached_property
    def response(self) -> ResponseForm:
        return ResponseForm(self.approval.schema, self.data)

    def vote(self) -> dict[str, Any]:
        """The arguments for `decisions.decide`."""
        action, version = self.data.get("action", ""), self.data.get("version")
        if version is not None and not (version.isdecimal() and len(version) < 10):
            raise Invalid("The version must be a whole number.", field="version")
        vote = {"action": action, "note": self.note, "version": version and int(version)}
        if action == Action.APPROVE:
            vote["edits"] = {
                name: edits.from_text(name, text, like=field_types.like(self.approval, name))
                for name, text in self.typed.items()
            }
        if action == Action.RESPOND:
            vote["value"] = self.response.value()
        return vote

    @cached_property
    def typed(self) -> dict[str, str]:
        """The texts that differ from those the reviewer was given. The rest are never parsed."""
        sent = {key[5:]: self.data[key] for key in self.data if key.startswith("edit.")}
        return {
            name: text
            for name, text in sent.items()
            if name in self.approval.editable and digest_of(text) != self.data.get(f"was.{name}")
        }

    @cached_property
    def rows(self) -> list[Row]:
        fields = self.approval.current_fields
        if not isinstance(fields, dict):
            return []
        self.render.is_cut |= len(fields) > MOST_FIELDS
        return [self._row(name, value) for name, value in islice(fields.items(), MOST_FIELDS)]

    @cached_property
    def description(self) -> str:
        """Unless it is LangChain's default, which only repeats the fields."""
        text, tool = self.approval.description, self.approval.tool
        if not text or (tool and text == STOCK_DESCRIPTION.format(tool, self.approval.fields)):
            return ""
        return self.render(text)

    @cached_property
    def whole(self) -> str:
        """A payload that has no named fields."""
        return self.render(self.approval.fields)

    @property
    def is_cut(self) -> bool:
        """Of what has been rendered so far."""
        return self.render.is_cut

    def _row(self, name: str, value: Any) -> Row:
        html = self.render(value)
        before = self.render(self.approval.fields[name]) if name in self.approval.edits else ""
        return Row(name, self.render.name(name), html, before, self._editor(name, value))

    def _editor(self, name: str, value: Any) -> Editor | None:
        if name not in self.typed and not (self.may_edit and name in self.approval.editable):
            return None
        original = _as_text(value)
        if len(original) > self._room or values.UNPRINTABLE.search(original):
            return None  # A browser would not send it back as it was.
        self._room -= len(original)
        blamed = getattr(self.refusal, "field", "")
        is_wrong = blamed == name or blamed.startswith((f"{name}.", f"{name}["))
        return Editor(original, self.typed.get(name, original), is_wrong)


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list):
        return markup.spelled(json.dumps(values.to_json(value), indent=2, ensure_ascii=False))
    return values.to_text(value)


def _is_seen(text: str) -> bool:
    return markup.spelled(text) == text


def digest_of(text: str) -> str:
    """Browsers send every kind of line end as CRLF."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    return hashlib.sha256(lines.encode()).hexdigest()[:32]
