"""The form for `respond`, built from a JSON Schema. What has no fitting control is typed as JSON.

It only reads what was typed. `decisions.decide` holds the value to the schema.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from approvals import edits, values
from approvals.errors import Invalid

DEEPEST = 3
MOST_CONTROLS = 100
HINTS = {
    "json": "As JSON.",
    "date": "As in 2027-01-31.",
    "date-time": "As in 2027-01-31T14:30:00Z.",
}
BLANK: Any = object()


@dataclass(frozen=True)
class Control:
    path: tuple[str, ...]
    kind: str  # choice, string, integer, number, decimal or json
    schema: dict[str, Any]
    required: bool
    nullable: bool
    data: Mapping[str, Any]

    @property
    def name(self) -> str:
        return ".".join(["value", *self.path])

    @property
    def label(self) -> str:
        return " / ".join(self.path).replace("_", " ").capitalize() or "Response"

    @property
    def help(self) -> str:
        hint = HINTS.get(self.kind) or HINTS.get(str(self.schema.get("format")), "")
        return f"{self.schema.get('description', '')} {hint}".strip()

    @property
    def options(self) -> list[tuple[str, str]]:
        """Each as its JSON, which keeps 1 apart from "1", and its label."""
        words = {"true": "Yes", "false": "No"}
        return [(_json(o), words.get(_json(o), values.to_text(o))) for o in self.schema["enum"]]

    @property
    def text(self) -> str:
        default = self.schema.get("default")
        if self.name in self.data or default is None:
            return str(self.data.get(self.name, ""))
        return _json(default) if self.kind in ("choice", "json") else values.to_text(default)

    def read(self) -> Any:
        text = self.data.get(self.name, "").replace("\r\n", "\n").strip()
        if not text:
            return self._blank()
        if self.kind == "string" or (self.kind == "decimal" and any(map(str.isalpha, text))):
            return text
        if self.kind in ("choice", "json"):
            return _parse_json(self.label, text)
        number = edits.parse_number(self.label, text)
        if self.kind == "decimal" and values.to_number(float(number)) != number:
            return str(number)  # A float would round it.
        return int(number) if number == number.to_integral_value() else float(number)

    def _blank(self) -> Any:
        cleared = self.schema.get("default") is not None
        if self.nullable and (self.required or cleared):
            return None
        if self.kind == "string" and self.path and (self.required or cleared):
            return ""
        if self.required:
            raise Invalid(f"{self.label} needs a value.", field=self.name)
        return BLANK


class ResponseForm:
    def __init__(self, schema: dict[str, Any] | None, data: Mapping[str, Any]) -> None:
        self.schema, self.data = schema, data
        self.format = data.get("format", "")
        self.text = data.get("value", "")
        self.is_begun = any(data[key] for key in data if key.startswith("value"))
        self.controls: list[Control] = []
        if schema is not None:
            self.controls += islice(self._controls(schema, (), required=True), MOST_CONTROLS + 1)
        if len({control.name for control in self.controls[:MOST_CONTROLS]}) < len(self.controls):
            self.controls = [Control((), "json", {}, required=True, nullable=False, data=data)]

    def value(self) -> Any:
        if self.schema is None:
            return self._unguided()
        whole: dict[str, Any] = {}
        for control in self.controls:
            *parents, last = "value", *control.path
            holder = whole
            for key in parents:
                holder = holder.setdefault(key, {})
            if (value := control.read()) is not BLANK:
                holder[last] = value
        return whole["value"]

    def _unguided(self) -> Any:
        """The text "false" is truthy, so the reviewer must say which is meant."""
        text = self.text.replace("\r\n", "\n").strip()
        if not text:
            raise Invalid("Type the response.", field="value")
        if self.format not in ("text", "json"):
            raise Invalid("Say whether to send the response as text or as JSON.", field="format")
        return text if self.format == "text" else _parse_json("The response", text)

    def _controls(self, schema: Any, path: tuple[str, ...], *, required: bool) -> Iterator[Control]:
        schema, nullable = self._simplified(schema)
        members = schema.get("properties")
        opens = required and not nullable and len(path) < DEEPEST
        if opens and members and isinstance(members, dict) and _lists_all_it_needs(schema):
            for name, member in members.items():
                needed = name in schema.get("required", ())
                yield from self._controls(member, (*path, name), required=needed)
        else:
            kind = _kind(schema)
            yield Control(path, kind, schema, required, nullable and bool(path), self.data)

    def _simplified(self, schema: Any) -> tuple[dict[str, Any], bool]:
        """Without its references and its null alternative, and whether it had one."""
        schema = self._resolved(schema)
        kinds = schema.get("type")
        listed = [{"type": kind} for kind in kinds] if isinstance(kinds, list) else []
        given = schema.get("anyOf") or schema.get("oneOf")
        choices = [self._resolved(one) for one in (given if isinstance(given, list) else listed)]
        others = [one for one in choices if one.get("type") != "null"]
        if len(others) == 1:
            schema = {**others[0], **schema, "type": others[0].get("type")}
        elif others and all("const" in one for one in others):
            schema = {**schema, "enum": [one["const"] for one in others]}
        elif [one.get("type") for one in others] == ["number", "string"]:
            schema = {**schema, "type": "decimal"}  # As pydantic writes a Decimal.
        if "const" in schema:
            schema = {**schema, "enum": [schema["const"]]}
        if schema.get("type") == "boolean":
            schema = {"enum": [True, False], **schema}
        return schema, len(others) < len(choices)

    def _resolved(self, schema: Any) -> dict[str, Any]:
        if not isinstance(schema, dict):
            return {}
        reference, target = str(schema.get("$ref")), self.schema
        if not reference.startswith("#/"):
            return schema
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        return {**target, **schema} if isinstance(target, dict) else schema


def _lists_all_it_needs(schema: dict[str, Any]) -> bool:
    required = schema.get("required", [])
    return isinstance(required, list) and all(str(key) in schema["properties"] for key in required)


def _kind(schema: dict[str, Any]) -> str:
    if isinstance(schema.get("enum"), list):
        return "choice"
    kind = schema.get("type")
    return str(kind) if kind in ("string", "integer", "number", "decimal") else "json"


def _json(value: Any) -> str:
    return json.dumps(values.to_json(value))


def _parse_json(label: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{label} is not valid JSON: {error}.", field="value") from None
