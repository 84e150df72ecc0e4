"""Slow nodes, open dashboards, a long life, and a first scan."""

import itertools
import json
import math
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks.contenders import Bare, Reviewdash
from benchmarks.rig import (
    browser,
    config_text,
    copy_checkpoints,
    in_parallel,
    median_of,
    memory,
    ratio,
    require_no_failure,
    seconds_until,
    serving,
    table,
    timed,
)

POLL = 3  # Seconds between an open page's questions, as in live.js.
QUEUES = 3  # In each worker.
NOTHING_RUNS = "SELECT NOT EXISTS (SELECT FROM approvals_thread WHERE status = 'running')"


def slow_nodes(rig):
    runs, rows = rig.size(200), []
    for workers, concurrency in ((1, 16), (2, 16), (1, 50)):
        env = {"REVIEWDASH_CONCURRENCY": str(concurrency)}
        with rig.site(config_text("shapes"), env=env) as site:
            client = Reviewdash(serving(site))
            for _ in range(workers - 1):
                site.start_worker()
            ready = f"SELECT count(*) = {workers * QUEUES} FROM procrastinate_workers"
            seconds_until(site, ready, 0)
            waiting = [client.find(client.start({"payload": "?"}, "slow")) for _ in range(runs)]
            began = time.perf_counter()
            for approval_id in waiting:
                client.reviewer(f"/approvals/{approval_id}/decision", {"action": "approve"})
            took = seconds_until(site, NOTHING_RUNS, began)
            require_no_failure(site)
            least = math.ceil(runs / (workers * concurrency))
            rows.append([workers, concurrency, took, least, runs / took])
    header = ["workers", "`--concurrency`", "s", "the slots alone need, s", "per second"]
    table(f"{runs} runs that each wait 1 s", header, rows)


def dashboards(rig):
    """The pages are open during the starts too, so that the decisions meet their steady pace."""
    quiet, busy = [], []
    with rig.site() as site:
        client = Reviewdash(serving(site))
        page = browser(site, "everyone", **{"HX-Request": "true"})
        stamps = [page("/pulse/")["stamp"]] * 200
        for _ in range(rig.size(40)):
            with _open_pages(page, stamps):
                waiting = [client.find(client.start()) for _ in range(80)]
                busy.append([timed(client.approve, one) for one in waiting[::2]])
            quiet.append([timed(client.approve, one) for one in waiting[1::2]])
        require_no_failure(site)
    means = [statistics.mean(itertools.chain(*turns)) for turns in (quiet, busy)]
    rows = [
        ["median", median_of(quiet), median_of(busy), ratio(busy, quiet)],
        ["mean", *means, means[1] / means[0]],
    ]
    header = ["decision to finished graph, ms", "none", "200 inboxes", "times as long"]
    table("Open dashboards", header, rows)


@contextmanager
def _open_pages(page, stamps):
    """Each asks for news as the inbox's script does, and fetches its list when there is some."""
    closed = threading.Event()

    def poll():
        """Returns by how many seconds the pages are behind their pace at the end."""
        due = time.monotonic()
        for index in itertools.cycle(range(len(stamps))):
            if closed.wait(due - time.monotonic()):
                break
            if news := page.fetch(f"/pulse/?seen={stamps[index]}"):
                stamps[index] = json.loads(news)["stamp"]
                page.fetch("/inbox/?view=all")
            due += POLL / len(stamps)
        return time.monotonic() - due

    with ThreadPoolExecutor() as pool:
        polling = pool.submit(poll)
        try:
            yield
        finally:
            closed.set()
        assert polling.result() < POLL / 10, "The pages fell behind their pace."


def long_life(rig):
    total, rows = rig.size(50_000), []
    with rig.site() as site:
        team = [Reviewdash(site) for _ in range(8)]
        serving(site)
        for fifth in range(1, 6):
            in_parallel(lambda one, _: one.approve(one.find(one.start())), team, range(total // 5))
            rows.append([fifth * (total // 5), memory(site.server)])
        require_no_failure(site)
    table("Memory of supervisor, web and worker", ["decisions", "MiB"], rows)


def first_scan(rig):
    rows = []
    for size, share in ((10_000, 1), (100_000, 1), (100_000, 0.1)):
        threads = rig.size(size)
        paused = round(threads * share)
        with rig.site() as site:
            bare = Bare(site.folder, site.database_url)
            bare.start("refund-paused")
            bare.approve(bare.start("refund-finished"))
            for name, copies in (
                ("refund-paused", paused - 1),
                ("refund-finished", threads - paused),
            ):
                copy_checkpoints(site, name, f"SELECT '{name}' || generate_series(1, {copies})")
            site.start()
            found = f"SELECT count(*) = {paused} FROM approvals_interrupt"
            took = seconds_until(site, found, time.perf_counter(), every=0.5)
            began = time.perf_counter()
            bare.start("refund-new")
            seen = "SELECT EXISTS (SELECT FROM approvals_approval WHERE thread_id = 'refund-new')"
            rows.append(
                [threads, paused, took, seconds_until(site, seen, began), memory(site.server)]
            )
    header = ["threads", "paused", "first scan, s", "a new pause appears, s", "MiB"]
    table("Threads that another program paused", header, rows)
