from typing import Any

from django.core.management import CommandParser

from approvals.services import runs
from approvals.services.actors import COMMAND_LINE, Actor
from reviewdash.management.base import QuickCommand, user_named


class Command(QuickCommand):
    help = "Queue a run of a graph."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("graph", metavar="GRAPH")
        parser.add_argument("--thread-id", required=True, metavar="ID")
        parser.add_argument("--input", required=True, metavar="JSON")
        parser.add_argument("--new-turn", action="store_true", help="continue a finished thread")
        parser.add_argument("--as", dest="requester", metavar="NAME", help="the run's requester")

    def handle(self, *args: Any, **options: Any) -> None:
        requester = options["requester"]
        thread = runs.start(
            options["graph"],
            options["thread_id"],
            runs.parse_input(options["input"]),
            actor=Actor.of(user_named(requester), "cli") if requester else COMMAND_LINE,
            new_turn=options["new_turn"],
        )
        self.stdout.write(f"Queued {thread.id} on {thread.graph}.")
