"""The approvals and threads that a person may see."""

from uuid import UUID

from django.db.models import QuerySet

from approvals import audience, rights, values
from approvals.errors import NotFound
from approvals.models import Approval, Role, Thread, User


def approvals(user: User) -> QuerySet[Approval]:
    """A manager sees all. Others see what they are eligible for, voted on or requested."""
    if user.has_role(Role.MANAGER):
        return Approval.objects.all()
    return Approval.objects.filter(audience__overlap=audience.of(user))


def approval(user: User, approval_id: UUID) -> Approval:
    found = approvals(user).select_related("interrupt", "thread").filter(id=approval_id).first()
    if found is None:
        raise rights.no_such_approval()
    return found


def thread(user: User, thread_id: str) -> Thread:
    found = Thread.objects.filter(id=values.printable(thread_id)).first()
    if found and (
        user.has_role(Role.MANAGER)
        or user.has_role(Role.ADMIN)
        or found.was_requested_by(user)
        or approvals(user).filter(thread=found).exists()
    ):
        return found
    raise NotFound("There is no such thread, or it is not yours to see.")
