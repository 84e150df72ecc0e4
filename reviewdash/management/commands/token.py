from datetime import datetime
from typing import Any

from django.core.management import CommandParser
from django.utils import timezone

from approvals import durations
from approvals.errors import Invalid, NotFound
from approvals.models import Token, User
from approvals.services import people
from approvals.services.actors import COMMAND_LINE
from reviewdash.management.base import QuickCommand, user_named


class Command(QuickCommand):
    help = "Print a new API token for a user, or list or revoke theirs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", metavar="NAME")
        parser.add_argument("--label", default="", help="what the token is for")
        parser.add_argument("--read-only", action="store_true")
        parser.add_argument("--expires-in", metavar="DURATION", help="such as 90d")
        instead = parser.add_mutually_exclusive_group()
        instead.add_argument("--list", action="store_true", help="show the user's tokens")
        instead.add_argument("--revoke", metavar="TOKEN", help="or its prefix, as --list shows it")

    def handle(self, *args: Any, **options: Any) -> None:
        user = user_named(options["username"])
        if options["list"]:
            for token in user.tokens.order_by("created_at"):
                self.stdout.write(_describe(token))
        elif options["revoke"] is not None:
            token = _find(user, options["revoke"].strip())
            people.revoke_token(token, actor=COMMAND_LINE)
            self.stdout.write(f"Revoked {token.prefix}.")
        else:
            secret = people.create_token(
                user,
                actor=COMMAND_LINE,
                name=options["label"],
                read_only=options["read_only"],
                expires_at=_expiry(options["expires_in"]),
            )
            self.stdout.write(secret)


def _expiry(duration: str | None) -> datetime | None:
    try:
        return None if duration is None else timezone.now() + durations.parse(duration)
    except ValueError as error:
        raise Invalid(f"{error}.") from None


def _find(user: User, given: str) -> Token:
    for token in user.tokens.all():
        if given.startswith(token.prefix):
            return token
    raise NotFound(f"{user.username} has no such token: --list shows theirs.")


def _describe(token: Token) -> str:
    facts = [
        f"created {token.created_at:%Y-%m-%d}",
        f"expires {token.expires_at:%Y-%m-%d}" if token.expires_at else "",
        f"revoked {token.revoked_at:%Y-%m-%d}" if token.revoked_at else "",
        "read-only" if token.read_only else "",
        token.name,
    ]
    return "  ".join([token.prefix, *filter(None, facts)])
