from typing import Any

from django.core.management import CommandParser

from approvals import config, worker
from approvals.errors import Invalid
from reviewdash import db, environment
from reviewdash.management.base import QuickCommand


class Command(QuickCommand):
    help = "Run one more worker. Any number may run, on any machine."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--concurrency",
            type=int,
            default=environment.concurrency(),
            metavar="N",
            help="how many graphs run at once; default: %(default)s",
        )

    def handle(self, *args: Any, concurrency: int, **options: Any) -> None:
        if concurrency < 1:
            raise Invalid("--concurrency must be 1 or more.")
        config.current()
        db.grow_pool(worker.connections_needed(concurrency))
        worker.run(concurrency)
