import time
from typing import Any

import psycopg
from django.db import OperationalError

from approvals import config
from approvals.errors import Conflict
from reviewdash.management.base import QuickCommand

TRIES = 25


class Command(QuickCommand):
    help = "Remove reviewdash's triggers from the checkpoint tables."

    def handle(self, *args: Any, **options: Any) -> None:
        _remove_triggers()
        self.stdout.write("The checkpoint tables have no triggers of reviewdash's now.")
        if config.current().triggers:
            self.stdout.write(
                "A worker puts them back when it starts, unless the config begins with "
                "`triggers = false`."
            )
        self.stdout.write("Restart any running workers, so that they scan for pauses instead.")


def _remove_triggers() -> None:
    """Each try waits only a moment for the tables, since other programs queue behind it."""
    from approvals.runtime import triggers

    for _ in range(TRIES):
        try:
            return triggers.remove()
        except OperationalError as error:
            if not isinstance(error.__cause__, psycopg.errors.LockNotAvailable):
                raise
            time.sleep(0.1)
    raise Conflict("A long transaction holds the checkpoint tables: try again once it has ended.")
