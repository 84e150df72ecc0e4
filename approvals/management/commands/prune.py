from collections import Counter
from typing import Any

from django.core.management import CommandParser
from django.template.defaultfilters import pluralize
from django.utils import timezone

from approvals import durations
from approvals.errors import Invalid
from approvals.services import retention
from approvals.services.actors import COMMAND_LINE
from reviewdash.management.base import QuickCommand


class Command(QuickCommand):
    help = "Delete the checkpoints of threads that ended long ago. Their history stays."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--older-than", required=True, metavar="DURATION", help="such as 90d")
        parser.add_argument(
            "--include-foreign",
            action="append",
            default=[],
            metavar="GRAPH",
            help="also threads of this graph that another program started; repeatable",
        )
        parser.add_argument("--yes", action="store_true", help="without it, only report")

    def handle(self, *args: Any, older_than: str, yes: bool, **options: Any) -> None:
        try:
            before = timezone.now() - durations.parse(older_than)
        except ValueError as error:
            raise Invalid(f"{error}.") from None
        named = options["include_foreign"]
        by_graph: Counter[str] = Counter()
        for batch in retention.prune(before, actor=COMMAND_LINE, named=named, rehearse=not yes):
            by_graph.update(thread.graph for thread in batch)
        total = by_graph.total()
        verb = "Deleted" if yes else "Would delete"
        self.stdout.write(f"{verb} the checkpoints of {total:,} thread{pluralize(total)}.")
        for graph, count in sorted(by_graph.items()):
            self.stdout.write(f"  {graph}: {count:,}")
        if total and not yes:
            self.stdout.write("Add --yes to delete them.")
