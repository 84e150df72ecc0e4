"""Hides the fields that a graph lists under `mask`, before anything is stored."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from approvals import values

MASKED = "••••••"
SHORTEST_QUOTE = 3  # Shorter values, such as 1 or "no", stand in any text by chance.
DISTINCTIVE = 8  # A value of this length is found inside a word, and however it is spaced.
SCHEMAS = ("args_schema", "argsSchema")  # They name a tool's arguments, and hold none.

LETTER_OR_DIGIT = re.compile(r"[^\W_]")
INSIDE_A_WORD = re.compile(r"(?<=[a-z])(?<!\\[nrt])[a-z]|(?<=\d)[.,]?\d|(?<=\d[.,])\d")

# JSON, a repr or key=value inside a text, as in a tool's result: "card": "4111 1111".
LABEL = r"""(?<![^\W_])(?:{})\\*["']?\s*[:=]\s*"""
STRING = r""" \\".*?\\" | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' """
SCALAR = re.compile(rf"{STRING} | (?:(?!\s\w+[:=])[^\n,;&)}}\]])+", re.VERBOSE)
PIECE = re.compile(rf"(?P<key>(?:{STRING})\s*:) | {STRING} | \d+ | [][{{}}]", re.VERBOSE)
CODE = re.compile(r"[^\s\d]*\d[\w-]*(?: \d+)*")

Span = tuple[int, int]


class Quotes:
    """Finds any of its texts in one pass, however many they are."""

    def __init__(self) -> None:
        self.texts: set[str] = set()
        self.lengths: dict[str, set[int]] = defaultdict(set)

    def add(self, text: str) -> None:
        self.texts.add(text)
        self.lengths[text[:SHORTEST_QUOTE]].add(len(text))

    def spans(self, text: str) -> Iterator[Span]:
        for start in range(len(text) if self.texts else 0):
            for length in self.lengths.get(text[start : start + SHORTEST_QUOTE], ()):
                if start + length <= len(text) and text[start : start + length] in self.texts:
                    yield start, start + length


class Mask:
    """Hides fields by name at any depth, and the values that they have in `sources` anywhere."""

    def __init__(self, names: Iterable[str], *sources: Any) -> None:
        # A path, such as customer.ssn, hides its last part wherever that stands.
        parts = (part for name in names for part in (name, re.split(r"\.|__", name)[-1]))
        self.names = set(map(_squeezed, parts)) - {""}
        self._literal, self._spaced = Quotes(), Quotes()
        if self.names:
            spellings = "|".join("[-_ ]?".join(name) for name in self.names)
            self._label = re.compile(LABEL.format(spellings), re.IGNORECASE)
            self._learn(list(sources))

    def hides(self, name: str) -> bool:
        return _squeezed(name) in self.names

    def _hides_member(self, name: str, owner: dict[str, Any]) -> bool:
        names_a_tool = name == "name" and ("args" in owner or owner.get("role") == "tool")
        return self.hides(name) and not names_a_tool

    def _learn(self, value: Any, secret: bool = False) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                if key not in SCHEMAS:
                    self._learn(item, secret or self._hides_member(key, value))
        elif isinstance(value, list):
            for item in value:
                self._learn(item, secret)
        elif secret and value is not None and not isinstance(value, bool):
            self._remember(values.to_text(value))
            self._remember(str(value))
        elif isinstance(value, str):
            for start, end in self._labelled(value):
                for text in _values_in(value[start:end]):
                    self._remember(text)

    def _remember(self, text: str) -> None:
        text = text.strip()
        if len(text) >= SHORTEST_QUOTE and text != MASKED:
            for spelling in (text, repr(text)[1:-1], json.dumps(text)[1:-1]):
                self._literal.add(_lower(spelling))
        if len(squeezed := _squeezed(text)) >= DISTINCTIVE:
            self._spaced.add(squeezed)

    def __call__(self, value: Any) -> Any:
        if not self.names or value is None or isinstance(value, bool):
            return value
        if isinstance(value, dict):
            return self._members(value)
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, str):
            return _covered(value, [*self._labelled(value), *self._quoted(value)])
        text = values.to_text(value) if type(value) is not bytes else str(value)
        return MASKED if len(text) >= DISTINCTIVE and any(self._quoted(text)) else value

    def _members(self, members: dict[str, Any]) -> dict[str, Any]:
        masked: dict[str, Any] = {}
        for number, (key, item) in enumerate(members.items(), 1):
            # A value can be a key too, but a short one is more likely a field of the same name.
            quoted = [(a, b) for a, b in self._quoted(key) if b - a >= DISTINCTIVE]
            shown = f"{_covered(key, quoted)} ({number})" if quoted else key
            if self._hides_member(key, members):
                masked[shown] = MASKED
            else:
                masked[shown] = item if key in SCHEMAS else self(item)
        return masked

    def _quoted(self, text: str) -> Iterator[Span]:
        text = _lower(text)
        for start, end in self._literal.spans(text):
            whole = not (INSIDE_A_WORD.match(text, start) or INSIDE_A_WORD.match(text, end))
            if whole or end - start >= DISTINCTIVE:
                yield start, end
        if spans := list(self._spaced.spans(_squeezed(text))):
            places = [match.start() for match in LETTER_OR_DIGIT.finditer(text)]
            yield from ((places[start], places[end - 1] + 1) for start, end in spans)

    def _labelled(self, text: str) -> Iterator[Span]:
        end = 0
        while label := self._label.search(text, end):
            start = label.end()
            end = _end_of_value(text, start)
            if end > start:
                yield start, end


def _end_of_value(text: str, start: int) -> int:
    if not text.startswith(("{", "["), start):
        scalar = SCALAR.match(text, start)
        return scalar.end() if scalar else start
    depth = 0
    for piece in PIECE.finditer(text, start):
        depth += (piece[0] in ("{", "[")) - (piece[0] in ("}", "]"))
        if not depth:
            return piece.end()
    return len(text)


def _values_in(text: str) -> list[str]:
    """Of what follows a label. Bare words are prose, as in "card: declined", and teach nothing."""
    if text[0] not in "{[\"'\\":
        code = CODE.match(text)
        return [code[0]] if code else []
    return [piece[0].strip("\\\"'") for piece in PIECE.finditer(text) if not piece["key"]]


def _covered(text: str, spans: list[Span]) -> str:
    parts, shown_from = [], 0
    for start, end in sorted(spans):
        if start >= shown_from:
            parts += [text[shown_from:start], MASKED]
        shown_from = max(shown_from, end)
    return "".join([*parts, text[shown_from:]])


def _lower(text: str) -> str:
    """Of the same length, which `str.lower` keeps for every letter but this one."""
    return text.replace("İ", "I").lower()


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", _lower(text))


def is_masked(value: Any) -> bool:
    leaves = values.leaves(value, keys=True)
    return any(isinstance(leaf, str) and MASKED in leaf for leaf in leaves)
