from django.core.management import BaseCommand

from approvals.errors import NotFound
from approvals.models import User


class QuickCommand(BaseCommand):
    """Skips Django's system checks, which import every page. `check` and `serve` run them."""

    requires_system_checks = []


def user_named(name: str) -> User:
    if user := User.objects.named(name):
        return user
    raise NotFound(f"There is no user {name!r}: `reviewdash adduser` creates one.")
