"""Run the benchmarks, and print their tables as Markdown."""

import argparse
import os
import platform
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

import psycopg

from benchmarks import features, load, outside, peer, scale
from benchmarks.rig import Rig
from reviewdash.postgres import PrivatePostgres
from tests.support import aegra

ALL = [
    *(peer.decisions, peer.pending_pages, scale.lists),
    *(load.slow_nodes, load.dashboards, load.first_scan, load.long_life),
    *(features.shapes, features.chores, outside.channels, outside.elsewhere),
]
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in ALL}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--scale", type=float, default=1, help="0.1 runs a tenth of each size")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)!r}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or start-up would be mostly compiling.
    with tempfile.TemporaryDirectory(prefix="reviewdash-bench-") as folder:
        postgres = PrivatePostgres(Path(folder))  # As `serve` runs it: commits reach the disk.
        with postgres.running():
            print(_versions(postgres))
            rig = Rig(Path(folder), postgres, options.scale)
            for name in options.names or BENCHMARKS:
                BENCHMARKS[name](rig)


def _versions(postgres):
    with psycopg.connect(postgres.url()) as conn:
        server = conn.info.parameter_status("server_version").split()[0]
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("langgraph", "django", "procrastinate")
    )
    ask = "from importlib.metadata import version; print(version('aegra-api'), end='')"
    peers = subprocess.check_output([aegra.COMMAND.with_name("python"), "-c", ask], text=True)
    machine = f"{os.cpu_count()} cores ({platform.machine()})"
    python = platform.python_version()
    return f"{machine}, Python {python}, Postgres {server}, {packages}, Aegra {peers}"


main()
