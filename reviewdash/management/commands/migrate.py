from typing import Any

from django.core.management import CommandParser, call_command
from django.core.management.commands import migrate

from reviewdash.db import schema


class Command(migrate.Command):
    help = "Create or upgrade the dashboard's tables and LangGraph's checkpoint tables."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--keep-checkpoints",
            action="store_true",
            help="Create checkpoint tables where there are none, but upgrade none.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["plan"] or options["check_unapplied"]:
            with schema.only_our_schema():
                super().handle(*args, **options)
            return
        with schema.migration_lock():
            with schema.only_our_schema():
                super().handle(*args, **options)
                call_command("createcachetable", verbosity=0)
            schema.set_up_checkpoints(upgrade=not options["keep_checkpoints"])
