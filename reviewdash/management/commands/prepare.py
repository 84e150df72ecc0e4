from typing import Any

from django.core.management import call_command

from approvals import config
from reviewdash.management.base import QuickCommand


class Command(QuickCommand):
    help = "What `serve` does first. It loads no graph, so a broken one cannot stop the site."

    def handle(self, *args: Any, **options: Any) -> None:
        config.current()
        self.check()
        call_command("migrate", keep_checkpoints=True, skip_checks=True, verbosity=0)
