"""What the inbox has yet to tell a reviewer."""

from django.db import models

from approvals.models.approvals import Approval
from approvals.models.people import User


class Notice(models.Model):
    """A decision that this person voted for came to nothing. Dismissing deletes it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    approval = models.ForeignKey(
        Approval, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )

    def __str__(self) -> str:
        return f"{self.user}: {self.approval}"
