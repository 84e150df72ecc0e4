from typing import Any

from django.core.checks import CRITICAL
from django.core.management import CommandError
from django.core.management.commands import check

from approvals import config, runtime
from approvals.channels import checks as channel_checks
from approvals.queries import staffing
from reviewdash import oidc_checks
from reviewdash.db import schema


class Command(check.Command):
    """To add a check that loads no graph, register it with Django: `serve` then runs it too."""

    help = "Report what is wrong with the settings, the config and the graphs."

    def handle(self, *app_labels: Any, **options: Any) -> None:
        graphs = config.current().graphs
        if problems := runtime.problems():
            self.check(fail_level=CRITICAL)
            lines = (f"The graph {name} cannot run: {why}" for name, why in problems.items())
            raise CommandError("\n".join(lines))
        super().handle(*app_labels, **options)
        if schema.is_current():  # A new site has no people yet, and no table for them.
            for shortfall in staffing.shortfalls():
                self.stderr.write(f"Warning: {shortfall}")
        if channel_checks.problems():
            raise CommandError("A channel cannot work as it is set up: see channels.W001 above.")
        if problem := oidc_checks.provider_problem():
            raise CommandError(problem)
        self.stdout.write(f"Graphs: {', '.join(graphs) or 'none configured'}.")
