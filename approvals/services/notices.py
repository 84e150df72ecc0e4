"""`interrupts.report` leaves a notice, and its reader clears it."""

from collections.abc import Collection
from uuid import UUID

from approvals.models import Notice, User


def dismiss(approval_ids: Collection[UUID], *, user: User) -> None:
    Notice.objects.filter(user=user, approval_id__in=approval_ids).delete()
