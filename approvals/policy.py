"""Who must agree to an approval: rules and quorum."""

import operator
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from approvals import values
from approvals.config import Condition, Rule

ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
WORDINGS = {
    "exact": "is {}",
    "in": "is one of {}",
    "gt": "is more than {}",
    "gte": "is {} or more",
    "lt": "is less than {}",
    "lte": "is {} or less",
}


@dataclass(frozen=True)
class Need:
    """So many approvals from one group. Without a group, any reviewer will do."""

    group: str = ""
    approvals: int = 1
    why: str = ""

    def admits(self, groups: Collection[str], escalated_to: str = "") -> bool:
        return not self.group or self.group in groups or escalated_to in groups


def needs(rules: Iterable[Rule], path: Sequence[str], tool: str, *versions: Any) -> list[Need]:
    """What the rules ask of an approval whose fields have had each of these versions."""
    found = [
        Need(rule.group, rule.approvals, why)
        for rule in rules
        if (why := reason(rule, path, tool, *versions)) is not None
    ]
    return found or [Need()]


def reason(rule: Rule, path: Sequence[str], tool: str, *versions: Any) -> str | None:
    """Why the rule applies, or None where it does not."""
    # A report need not name its node, and a rule that cannot be evaluated counts.
    if (rule.node and path and rule.node not in path) or (rule.tool and rule.tool != tool):
        return None
    for fields in versions:
        results = [(condition, holds(condition, fields)) for condition in rule.conditions]
        if all(result is not False for _, result in results):
            why = " and ".join(_describe(*result) for result in results) or _scope(rule)
            return why[0].upper() + why[1:]
    return None


def is_eligible(needed: Iterable[Need], groups: Collection[str], escalated_to: str = "") -> bool:
    return any(need.admits(groups, escalated_to) for need in needed)


def tally(
    needed: Sequence[Need], voters: Sequence[Collection[str]], escalated_to: str = ""
) -> list[list[int]]:
    """For each need, the places of the voters, each given as their groups, who count toward it.

    After an escalation a voter may stand in for one missing member of one group, and no more.
    """
    counted = [[i for i, groups in enumerate(voters) if need.admits(groups)] for need in needed]
    pairs = list(zip(needed, counted, strict=True))
    engaged = {i for need, places in pairs if need.group for i in places[: need.approvals]}
    for place, groups in enumerate(voters):
        if escalated_to in groups and place not in engaged:
            short = [(n, places) for n, places in pairs if n.group and len(places) < n.approvals]
            for need, places in short:
                if need.group == short[0][0].group and place not in places:
                    places.append(place)
    return counted


def is_met(
    needed: Sequence[Need], voters: Sequence[Collection[str]], escalated_to: str = ""
) -> bool:
    counted = zip(needed, tally(needed, voters, escalated_to), strict=True)
    return all(len(places) >= need.approvals for need, places in counted)


def holds(condition: Condition, fields: Any) -> bool | None:
    """None where the condition cannot be evaluated."""
    value = fields
    for name in condition.path:
        if not isinstance(value, dict) or name not in value:
            return None
        value = value[name]
    if compare := ORDERINGS.get(condition.operator):
        number, limit = values.to_number(value), values.to_number(condition.operand)
        return None if number is None or limit is None else bool(compare(number, limit))
    options = condition.operand if condition.operator == "in" else [condition.operand]
    results = {_equals(value, option) for option in options}
    return True if True in results else None if None in results else False


def _equals(value: Any, expected: Any) -> bool | None:
    if isinstance(expected, str):
        # A model that writes "Wire " for "wire" must not slip past the rule.
        same = isinstance(value, str) and value.strip().casefold() == expected.strip().casefold()
        return same if isinstance(value, str) else None
    if isinstance(expected, bool):
        return value is expected if isinstance(value, bool) else None
    number = values.to_number(value)
    return None if number is None else number == values.to_number(expected)


def _describe(condition: Condition, result: bool | None) -> str:
    field = " ".join(condition.path).replace("_", " ")
    if result is None:
        return f"{field} could not be checked"
    options = condition.operand if condition.operator == "in" else [condition.operand]
    spelled = [f"{o:,}" if type(o) in (int, float) else values.to_text(o) for o in options]
    return f"{field} {WORDINGS[condition.operator].format(', '.join(spelled))}"


def _scope(rule: Rule) -> str:
    if rule.tool:
        return f"the tool is {rule.tool}"
    return f"the step is {rule.node}" if rule.node else "every request of this graph"
