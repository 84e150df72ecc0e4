from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from approvals.config import scaffold


class Command(BaseCommand):
    help = "Write a commented reviewdash.toml, from langgraph.json where there is one."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        path = settings.REVIEWDASH_CONFIG
        graphs = scaffold.write(path)
        found = f"with the graphs {', '.join(graphs)}" if graphs else "with an example to fill in"
        self.stdout.write(f"Wrote {path.name}, {found}. Edit it, then run `reviewdash check`.")
