import sys
from getpass import getpass
from typing import Any

from django.core.management import CommandParser

from approvals.errors import Invalid
from approvals.models import Role
from approvals.services import people
from approvals.services.actors import COMMAND_LINE
from reviewdash.management.base import QuickCommand


class Command(QuickCommand):
    help = "Add a person, or an account for a program."

    def add_arguments(self, parser: CommandParser) -> None:
        repeatable: dict[str, Any] = {"action": "append", "default": []}
        roles = ", ".join(Role.values)
        parser.add_argument("username", metavar="NAME")
        parser.add_argument("--role", required=True, help=f"{roles}; repeatable", **repeatable)
        parser.add_argument("--group", help="a group that rules can name; repeatable", **repeatable)
        parser.add_argument("--email", default="")
        parser.add_argument("--full-name", default="", metavar="TEXT")
        parser.add_argument("--password-stdin", action="store_true", help="read it from stdin")

    def handle(self, *args: Any, **options: Any) -> None:
        password = _piped_password() if options["password_stdin"] else _typed_password()
        user = people.add_user(
            options["username"],
            actor=COMMAND_LINE,
            roles=options["role"],
            groups=options["group"],
            email=options["email"],
            name=options["full_name"],
            password=password,
        )
        caveat = "" if password else ", with no password"
        self.stdout.write(f"Added {user.username} as {' and '.join(user.roles)}{caveat}.")


def _piped_password() -> str:
    if password := sys.stdin.readline().rstrip("\r\n"):
        return password
    raise Invalid("--password-stdin was given, but stdin held no password.")


def _typed_password() -> str | None:
    if not sys.stdin.isatty():
        return None
    password = getpass("Password (empty for none): ")
    if password and password != getpass("Password again: "):
        raise Invalid("The two passwords differ.")
    return password or None
