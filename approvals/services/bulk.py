"""One action on several routine approvals. Each is still a vote of its own."""

import decimal
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from uuid import UUID

from approvals import config, policy, rights
from approvals.errors import Invalid, Refusal
from approvals.models import Action, Approval, User
from approvals.services import decisions
from approvals.services.actors import Actor

MOST_ITEMS = 100


@dataclass(frozen=True)
class Item:
    approval: Approval
    obstacle: str = ""  # Why it is, or was, left out.


def preview(approvals: Iterable[Approval], *, user: User, action: str) -> list[Item]:
    if action not in (Action.APPROVE, Action.REJECT):
        raise Invalid("Only approve and reject can be done in bulk.")
    return [Item(approval, _obstacle(user, approval, action)) for approval in approvals]


def decide(
    approvals: Iterable[Approval],
    versions: Mapping[UUID, int],
    *,
    actor: Actor,
    action: str,
    note: str = "",
) -> list[Item]:
    """`versions` are those of the preview. An item that is refused holds up no other."""
    assert actor.user
    note = decisions.clean_note(note)

    def vote(approval: Approval) -> Item:
        try:
            version = versions[approval.id]
            return Item(
                decisions.decide(
                    approval.id, actor=actor, action=action, note=note, version=version
                )
            )
        except Refusal as refusal:
            return Item(approval, str(refusal))

    items = preview(approvals, user=actor.user, action=action)
    return [item if item.obstacle else vote(item.approval) for item in items]


def totals(items: Iterable[Item]) -> dict[str, decimal.Decimal]:
    """For each currency, and "" where none is given, the exact sum of what is included."""
    sums: dict[str, decimal.Decimal] = defaultdict(decimal.Decimal)
    with decimal.localcontext(prec=decimal.MAX_PREC):
        for item in items:
            if not item.obstacle and item.approval.amount is not None:
                sums[item.approval.currency] += item.approval.amount
    return dict(sorted(sums.items()))


def _obstacle(user: User, approval: Approval, action: str) -> str:
    if refusal := rights.vote_refusal(user, approval):
        return str(refusal)
    if action not in approval.actions:
        return f"It does not offer {action}."
    if not policy.is_met(approval.needed, [user.groups], approval.escalated_to):
        return "It needs several people, so it is decided by itself."
    if approval.claimed_by_id not in (None, user.pk):
        return f"{approval.claimed_by} has claimed it."
    graph = config.current().graphs.get(approval.graph)
    if action == Action.APPROVE and not (graph and graph.bulk_approve):
        return f"The graph {approval.graph} does not allow approving in bulk."
    return ""
