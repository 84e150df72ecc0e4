"""Run real processes under conflicting decisions and random crashes, and check what came of it."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.chaos import checks
from tests.chaos.burst import Burst
from tests.chaos.plant import Plant
from tests.chaos.storm import Storm

say = partial(print, flush=True)


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--threads", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--blows", type=int, default=32, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument(
        "--without",
        choices=["lock", "check"],
        help="take the thread lock or the open-question check out of the workers: this must fail",
    )
    parser.add_argument(
        "--burst", action="store_true", help="no blows: decide all threads at the same time"
    )
    return parser.parse_args()


def run(plant, options):
    """The evidence, and the figures that only the run itself knows."""
    if options.burst:
        burst = Burst(plant, threads=options.threads)
        burst.run(say)
        return checks.Evidence(plant, burst.thread_ids, burst.replies), {
            "most connections": burst.most_connections,
            "longest queue": burst.longest_queue,
            "seconds from the first vote to the last run's end": round(burst.seconds),
        }
    storm = Storm(plant, threads=options.threads, blows=options.blows, seed=options.seed)
    storm.run(say)
    return checks.Evidence(plant, storm.plans, storm.replies), {"admin": storm.interventions}


def report(facts, figures):
    for name, figure in {**checks.figures(facts), **figures}.items():
        parts = [f"{k}: {v}" for k, v in figure.items()] if isinstance(figure, dict) else [figure]
        say(f"{name}: {'; '.join(map(str, parts)) or 'none'}")
    failures = 0
    for check in checks.CHECKS:
        broken = list(check(facts))
        failures += len(broken)
        say(f"{f'FAILED {len(broken)}x' if broken else 'ok':<12}{check.__name__.replace('_', ' ')}")
        for example in broken[:3]:
            say(f"{'':<14}{example}")
    return failures


def main():
    options, began = parse(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # To take its processes along.
    folder = Path(tempfile.mkdtemp(prefix="reviewdash-chaos-"))
    say(f"Seed {options.seed}. If it fails, the log, ledger and database stay in {folder}.")
    with Plant(folder, without=options.without) as plant:
        failures = report(*run(plant, options))
    say(f"It took {time.monotonic() - began:.0f} seconds.")
    if failures:
        sys.exit("The guarantees were broken.")
    shutil.rmtree(folder)


main()
