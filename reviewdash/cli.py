"""The `reviewdash` command."""

import os
import sys
from contextlib import ExitStack

from reviewdash import environment
from reviewdash.errors import SetupError
from reviewdash.postgres import PrivatePostgres


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "reviewdash.settings"
    try:
        _manage(sys.argv[1:])
    except SetupError as error:
        sys.exit(str(error))


def _manage(arguments: list[str]) -> None:
    from django.core.management import execute_from_command_line

    from reviewdash.db import close_pool

    with ExitStack() as stack:
        if not environment.database_url():
            stack.enter_context(PrivatePostgres(environment.home()).running())
        stack.callback(close_pool)
        execute_from_command_line(["reviewdash", *arguments])
