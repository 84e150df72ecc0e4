"""Hides the fields that a graph lists under `mask`, before anything is stored."""

import re
from collections.abc import Iterable
from typing import Any

from approvals import values

MASKED = "••••••"
SHORTEST_QUOTE = 3  # Shorter values, such as 1 or "no", stand in any text by chance.


class Mask:
    """Hides fields by name at any depth, and their values wherever a text quotes them."""

    def __init__(self, names: Iterable[str], *sources: Any) -> None:
        self.names = {name.casefold() for name in names}
        self.quotes: set[str] = set()
        if not self.names:
            return
        for source in sources:
            self._learn(source)
        quotes = [re.escape(quote) for quote in sorted(self.quotes, key=len, reverse=True)]
        self._quoted = re.compile("|".join(quotes) or "(?!)")
        # JSON or a repr inside a text, as in a tool's result: "card": "4111 1111".
        named = "|".join(map(re.escape, self.names))
        self._labelled = re.compile(
            rf"""(\b(?:{named})\\?["']?\s*[:=]\s*)("[^"]*"|'[^']*'|[^\s,;)}}\]]+)""", re.IGNORECASE
        )

    def hides(self, name: str) -> bool:
        return name.casefold() in self.names

    def _learn(self, value: Any, secret: bool = False) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                self._learn(item, secret or self.hides(key))
        elif isinstance(value, list):
            for item in value:
                self._learn(item, secret)
        elif secret and value is not None and not isinstance(value, bool):
            spellings = {values.to_text(value), str(value), repr(str(value))[1:-1]}
            self.quotes |= {text for text in spellings if len(text.strip()) >= SHORTEST_QUOTE}

    def __call__(self, value: Any) -> Any:
        if not self.names:
            return value
        if isinstance(value, dict):
            return {key: MASKED if self.hides(key) else self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, str):
            return self._labelled.sub(rf"\1{MASKED}", self._quoted.sub(MASKED, value))
        return value


def is_masked(value: Any) -> bool:
    return any(isinstance(leaf, str) and MASKED in leaf for leaf in values.leaves(value))
