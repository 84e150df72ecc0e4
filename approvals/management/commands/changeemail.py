from typing import Any

from django.core.management import CommandParser

from approvals.services import people
from approvals.services.actors import COMMAND_LINE
from reviewdash.management.base import QuickCommand, user_named


class Command(QuickCommand):
    help = "Change a person's email address, which no admin can."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", metavar="NAME")
        parser.add_argument("email", metavar="EMAIL")

    def handle(self, *args: Any, username: str, email: str, **options: Any) -> None:
        user = people.change_user(user_named(username), actor=COMMAND_LINE, email=email)
        self.stdout.write(f"The address of {user.username} is now {user.email or 'empty'}.")
