"""The worker process: jobs from the queues, and the rounds that find work without one."""

import asyncio
import contextlib
import logging
import os
import signal
import threading
from collections.abc import Callable, Mapping

import uvloop

from approvals import config, jobs, runtime
from approvals.runtime import Runtime
from approvals.runtime.local import stopping
from approvals.runtime.server import ServerRuntime
from approvals.services import deadlines, seals, sightings
from approvals.worker import outages, sending, sweeping
from approvals.worker.polling import Poll
from approvals.worker.queues import Queues
from approvals.worker.watching import Watch
from reviewdash import memory

logger = logging.getLogger(__name__)

ROUND = 1.0  # Seconds between two rounds.
LAST_WORDS = 3.0  # Seconds that the process gets to exit in good order.
Round = Callable[[], object]


def slots(concurrency: int) -> dict[str, int]:
    """How many jobs of each queue run at once."""
    capped = {
        jobs.run_queue(name): graph.slots
        for name, graph in config.current().graphs.items()
        if graph.slots
    }
    return {jobs.RUNS: concurrency, jobs.LOOKS: 2, jobs.CHORES: 1, **capped}


def rounds(runtimes: Mapping[str, Runtime]) -> dict[str, Round]:
    """Each has a thread to itself, so that no node can starve it."""
    return {
        "sweep": lambda: sweeping.sweep(runtimes),
        "deadlines": _enforce_deadlines,
        "seals": seals.Sealer(),
        "watch": Watch(runtimes, stopping).keep,
        **{
            f"poll {name}": Poll(one, stopping).keep
            for name, one in runtimes.items()
            if isinstance(one, ServerRuntime)
        },
        **sending.rounds(),
    }


def connections_needed(concurrency: int) -> int:
    polls = sum(bool(graph.url) for graph in config.current().graphs.values())
    return sum(slots(concurrency).values()) + len(rounds({})) + polls


def load_graphs() -> dict[str, Runtime]:
    runtimes, problems = runtime.load_all()
    for name, problem in problems.items():
        logger.error("The graph %s is not run, and its decisions wait. %s", name, problem)
    outages.outlast(lambda: _note_graphs(runtimes, problems))
    return runtimes


def _note_graphs(runtimes: Mapping[str, Runtime], problems: Mapping[str, str]) -> None:
    for name, loaded in runtimes.items():
        sightings.note_graph(name, version=loaded.version)
    for name, problem in problems.items():
        sightings.note_graph(name, problem=problem)


def run(concurrency: int) -> None:
    """Until SIGINT or SIGTERM, at which runs stop between two steps."""
    outages.outlast(sending.begin)
    runtimes = load_graphs()
    memory.settle()
    queues = Queues(slots(concurrency), runtimes)
    threads = [
        threading.Thread(target=_repeat, args=[work], name=name, daemon=True)
        for name, work in rounds(runtimes).items()
    ]
    for thread in threads:
        thread.start()
    try:
        uvloop.run(_serve_until_signalled(queues))
    finally:
        stopping.set()
        sending.wake_all()
        queues.finish()
        for thread in threads:
            thread.join()
    _leave_abandoned_nodes_behind()


async def _serve_until_signalled(queues: Queues) -> None:
    serving = asyncio.create_task(queues.serve())

    def stop(*signalled: object) -> None:
        if not stopping.is_set():
            stopping.set()
            serving.get_loop().call_soon_threadsafe(serving.cancel)

    # The loop's own handlers would end with it, and a second signal then kill the last nodes.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with contextlib.suppress(asyncio.CancelledError):
        await serving


def _leave_abandoned_nodes_behind() -> None:
    """Python would wait at exit for a sync node that overran its time limit and never returns."""
    timer = threading.Timer(LAST_WORDS, os._exit, [0])
    timer.daemon = True
    timer.start()


def _repeat(work: Round) -> None:
    while not stopping.is_set():
        outages.guarded(work)
        stopping.wait(ROUND)


def _enforce_deadlines() -> None:
    while deadlines.enforce() == deadlines.BATCH and not stopping.is_set():
        pass
