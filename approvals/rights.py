"""What a person may do to an approval: one source for the buttons shown and the votes taken."""

from django.utils import timezone

from approvals import audience, policy
from approvals.errors import Conflict, Forbidden, NotFound, Refusal
from approvals.models import Approval, ApprovalStatus, Role, User


def require_role(user: User | None, role: Role) -> None:
    if user is None or not user.has_role(role):
        raise Forbidden(f"This needs the {role} role.")


def can_see(user: User, approval: Approval) -> bool:
    return user.has_role(Role.MANAGER) or not set(audience.of(user)).isdisjoint(approval.audience)


def no_such_approval() -> NotFound:
    return NotFound("There is no such approval, or it is not yours to see.")


def vote_refusal(user: User, approval: Approval) -> Refusal | None:
    """Why this person cannot vote on this approval now, or None where they can."""
    if not user.has_role(Role.REVIEWER):
        return Forbidden("Voting needs the reviewer role.")
    thread = approval.thread
    if thread.was_requested_by(user) or thread.requested_by.casefold() in user.aliases:
        return Forbidden("You requested this run, so someone else must decide it.")
    if not can_see(user, approval):
        return no_such_approval()
    if not approval.is_pending:
        return already_ended(approval)
    if not policy.is_eligible(approval.needed, user.groups, approval.escalated_to):
        groups = " or ".join(sorted({need.group for need in approval.needed}))
        return Forbidden(f"Only someone in {groups} can vote on this.")
    if any(vote.user_id == user.pk for vote in approval.live_votes):
        return Conflict("You have already voted on this.")
    return None


def already_ended(approval: Approval) -> Conflict:
    if approval.status == ApprovalStatus.WITHDRAWN:
        return Conflict(f"This was withdrawn. {approval.note}".strip())
    when = f"{timezone.localtime(approval.decided_at):%Y-%m-%d %H:%M %Z}"
    return Conflict(f"This was already {approval.status} by {approval.decided_by}, at {when}.")
