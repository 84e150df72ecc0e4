"""The `reviewdash` command. Errors leave it as one sentence on stderr."""

import os
import signal
import sys
from importlib.metadata import version

from reviewdash import serving, supervisor
from reviewdash.errors import SetupError

# These run without Django: they decide the environment that its settings will read.
SERVERS = {"serve": serving.serve, "demo": serving.demo, "web": serving.web}


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "reviewdash.settings"
    # Exit by unwinding, so that a private Postgres is not left running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    supervisor.follow_parent()
    try:
        _run(*sys.argv[1:])
    except SetupError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _run(name: str = "help", *arguments: str) -> None:
    if name in {"help", "--help", "-h"} and arguments:
        name, arguments = arguments[0], ("--help",)
    if name in {"version", "--version"}:
        sys.stdout.write(f"reviewdash {version('reviewdash')}\n")
    elif name in SERVERS:
        SERVERS[name](arguments)
    else:
        from reviewdash.management import dispatch

        dispatch.run(name, arguments, servers=[serving.demo, serving.serve])
