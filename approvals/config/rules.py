"""The `[[graphs.NAME.rules]]` tables. `approvals.policy` applies them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field, field_validator

from approvals import values
from approvals.config.channels import SlackChannel
from approvals.config.section import GroupName, Section

OPERATORS = ("exact", "in", "gt", "gte", "lt", "lte")


@dataclass(frozen=True)
class Condition:
    path: tuple[str, ...]
    operator: str
    operand: Any


class Rule(Section):
    when: dict[str, Any] = {}
    group: GroupName = ""
    approvals: int = Field(default=1, ge=1)
    node: str = ""
    tool: str = ""
    slack_channel: SlackChannel = ""

    @cached_property
    def conditions(self) -> list[Condition]:
        return list(_conditions(self.when))

    @field_validator("when")
    @classmethod
    def _refuse_meaningless_conditions(cls, when: dict[str, Any]) -> dict[str, Any]:
        for condition in _conditions(when):
            key, operand = "__".join(condition.path), condition.operand
            if condition.operator == "in":
                if not (isinstance(operand, list) and operand and all(map(_is_scalar, operand))):
                    raise ValueError(f"{key}__in needs a list of texts or numbers")
            elif condition.operator == "exact":
                if not _is_scalar(operand):
                    raise ValueError(f"{key} needs a text, a number, true or false")
            elif values.to_number(operand) is None:
                raise ValueError(f"{key}__{condition.operator} needs a number, not {operand!r}")
        return when


def _conditions(when: dict[str, Any]) -> Iterator[Condition]:
    for key, operand in when.items():
        *path, last = key.split("__")
        if path and last in OPERATORS:
            yield Condition(tuple(path), last, operand)
        else:
            yield Condition((*path, last), "exact", operand)


def _is_scalar(operand: Any) -> bool:
    return isinstance(operand, str | bool) or values.to_number(operand) is not None
