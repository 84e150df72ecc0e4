"""A claim tells colleagues that someone is working on an approval. It stops nobody's vote."""

from uuid import UUID

from approvals import rights
from approvals.errors import Conflict
from approvals.models import Approval, User
from approvals.services import changes


def claim(approval_id: UUID, *, user: User, take_over: bool = False) -> None:
    with changes.of_approval(approval_id) as (change, approval):
        if refusal := rights.vote_refusal(user, approval):
            raise refusal
        if approval.claimed_by_id not in (None, user.pk) and not take_over:
            raise Conflict(f"{approval.claimed_by} has claimed this. You can take it over.")
        change.set(approval, claimed_by_id=user.pk)


def release(approval_id: UUID, *, user: User) -> None:
    """Give up one's own claim. Anyone else's stays."""
    Approval.objects.filter(id=approval_id, claimed_by=user).update(claimed_by=None)
