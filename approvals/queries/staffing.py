"""Rules that too few people can satisfy, so that their approvals could never be approved."""

from dataclasses import dataclass
from functools import cache

from approvals import config
from approvals.config import Rule
from approvals.models import Role, User


@dataclass(frozen=True)
class Shortfall:
    graph: str
    number: int  # The rule's place among its graph's rules, from 1.
    rule: Rule
    people: int

    def __str__(self) -> str:
        approvals = f"{self.rule.approvals} approval{'s' * (self.rule.approvals > 1)}"
        source = f" from the group {self.rule.group}" if self.rule.group else ""
        able = {0: "no active reviewer", 1: "only 1 active reviewer"}.get(
            self.people, f"only {self.people} active reviewers"
        )
        return (
            f"Rule {self.number} of the graph {self.graph} needs {approvals}{source}, "
            f"and {able} can give one."
        )


def shortfalls() -> list[Shortfall]:
    headcount = cache(_headcount)
    return [
        Shortfall(name, number, rule, headcount(rule.group))
        for name, graph in config.current().graphs.items()
        for number, rule in enumerate(graph.rules, 1)
        if headcount(rule.group) < rule.approvals
    ]


def _headcount(group: str) -> int:
    reviewers = User.objects.filter(is_active=True, roles__contains=[Role.REVIEWER])
    return (reviewers.filter(groups__contains=[group]) if group else reviewers).count()
