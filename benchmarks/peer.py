"""reviewdash beside Aegra and bare LangGraph: one graph, one Postgres, taking turns."""

import statistics
from collections import defaultdict
from contextlib import contextmanager

import psycopg

from benchmarks.contenders import AgentServer, Bare, Reviewdash
from benchmarks.rig import (
    api,
    fill,
    in_parallel,
    median_time,
    memory,
    require_no_failure,
    serving,
    table,
    timed,
)
from tests.support.aegra import Aegra

ROUNDS, CLIENTS, PAGE = 10, 8, 50


@contextmanager
def both(rig):
    with rig.site() as site:
        graphs, url = {"refunds": "refund.py:graph"}, rig.cluster.new_database(migrated=False)
        with Aegra(site.folder / "aegra", graphs, url, dependencies=["."]) as aegra:
            for name in ("refund.py", "ledger.py"):
                (aegra.folder / name).write_text((site.folder / name).read_text())
            yield site, aegra.start(), url


def decisions(rig):
    with both(rig) as (site, aegra, _):
        serving(site)
        makers = [
            lambda: Reviewdash(site),
            lambda: AgentServer(aegra),
            lambda: Bare(site.folder, rig.cluster.new_database()),
        ]
        teams = [[make() for _ in range(CLIENTS)] for make in makers[:2]] + [[makers[2]()]]
        for team in teams:
            take_turn(team, rig.size(100), defaultdict(list))  # To warm up.
        samples = [defaultdict(list) for _ in teams]
        for _ in range(ROUNDS):
            for team, sample in zip(teams, samples, strict=True):
                take_turn(team, rig.size(40), sample)
        ours, theirs, floor = ({k: statistics.median(v) for k, v in s.items()} for s in samples)
        require_no_failure(site)
        sizes = memory(site.server), memory(aegra.process)
    rows = [
        [label, ours[key], theirs[key], floor.get(key, ""), ratio]
        for label, key, ratio in [
            ("decision to finished graph, ms", "decide", theirs["decide"] / ours["decide"]),
            (f"the same, per second, {CLIENTS} clients", "rate", ours["rate"] / theirs["rate"]),
            ("start to visible approval, ms", "start", theirs["start"] / ours["start"]),
        ]
    ]
    slow = [statistics.quantiles(sample["decide"], n=100)[-1] for sample in samples]
    rows.insert(1, ["the same, 99th percentile, ms", *slow, slow[1] / slow[0]])
    rows.append(["memory, MiB", *sizes, "", sizes[1] / sizes[0]])
    table(
        "Beside the peer", ["median", "reviewdash", "Aegra", "bare LangGraph", "times better"], rows
    )


def take_turn(team, size, sample):
    first, threads = team[0], []
    sample["start"] += [timed(lambda: threads.append(first.start())) for _ in range(size)]
    waiting = [first.find(thread) for thread in threads]
    sample["decide"] += [timed(first.approve, one) for one in waiting]
    if len(team) > 1:
        waiting = [first.find(first.start()) for _ in range(3 * size)]
        took = timed(in_parallel, type(first).approve, team, waiting)
        sample["rate"].append(len(waiting) / took * 1000)


def pending_pages(rig):
    """Aegra's list holds no payloads, so its page takes one more request for each thread."""
    waiting = max(rig.size(100_000), 4 * PAGE)
    with both(rig) as (site, aegra, url):
        fill(site, waiting, pending=1)
        reviewer, peer = api(serving(site, "--no-worker"), "everyone"), AgentServer(aegra)
        _surround_with_copies(url, peer, waiting)
        last = last_cursor(reviewer, "/approvals?status=pending", waiting - PAGE)

        def ours(cursor):
            page = reviewer(f"/approvals?status=pending&limit={PAGE}&cursor={cursor}")
            assert len([item["fields"] for item in page["items"]]) == PAGE

        def theirs(offset):
            query = {"status": "interrupted", "limit": PAGE, "offset": offset}
            threads = peer.call("/threads/search", query)
            states = [peer.call(f"/threads/{thread['thread_id']}/state") for thread in threads]
            assert len([state["interrupts"][0]["value"] for state in states]) == PAGE

        pairs = {
            "first": (median_time(ours, ""), median_time(theirs, 0)),
            "last": (median_time(ours, last), median_time(theirs, waiting - PAGE)),
        }
    rows = [[name, *pair, pair[1] / pair[0]] for name, pair in pairs.items()]
    title = f"{PAGE} pending items with their payloads, of {waiting:,} waiting"
    table(title, ["page", "reviewdash, ms", "Aegra, ms", "times better"], rows)


def _surround_with_copies(url, peer, total):
    """Real runs make the first page and the last. Rows without checkpoints fill the middle."""
    for _ in range(PAGE):
        peer.start()
    with psycopg.connect(url, autocommit=True) as conn:
        conn.execute(
            """INSERT INTO thread (thread_id, status, metadata_json, user_id)
            SELECT gen_random_uuid(), status, metadata_json, user_id
            FROM (TABLE thread LIMIT 1) one, generate_series(1, %s::int)""",
            [total - 2 * PAGE],
        )
        for _ in range(PAGE):
            peer.start()
        conn.execute("VACUUM ANALYZE")


def last_cursor(client, path, skipped):
    cursor = ""
    while skipped:
        step = min(skipped, 1000)
        cursor, skipped = (
            client(f"{path}&limit={step}&cursor={cursor}")["next_cursor"],
            skipped - step,
        )
    return cursor
