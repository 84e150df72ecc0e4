"""reviewdash beside Aegra and bare LangGraph: one graph, one Postgres, taking turns."""

import random
import statistics
from collections import defaultdict
from contextlib import contextmanager
from itertools import chain

import psycopg

from benchmarks.contenders import AgentServer, Bare, Reviewdash
from benchmarks.rig import (
    api,
    fill,
    in_parallel,
    median_of,
    median_time,
    memory,
    ratio,
    require_no_failure,
    serving,
    table,
    timed,
)
from tests.support.aegra import Aegra

WARM_UP, ROUNDS, TURN = 10, 100, 10
FLOOD, FLOOD_EVERY, CLIENTS = 120, 10, 8
PAGE = 50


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
        ours, theirs, floor = take_turns(teams, rig.size(ROUNDS))
        require_no_failure(site)
        sizes = memory(site.server), memory(aegra.process)

    def row(label, key, over, under):
        medians = (median_of(one[key]) if one[key] else "" for one in (ours, theirs, floor))
        return [label, *medians, ratio(over[key], under[key])]

    slow = [statistics.quantiles(chain(*one["decide"]), n=100)[-1] for one in (ours, theirs, floor)]
    rows = [
        row("decision to finished graph, ms", "decide", theirs, ours),
        ["the same, 99th percentile, ms", *slow, slow[1] / slow[0]],
        row(f"the same, per second, {CLIENTS} clients", "rate", ours, theirs),
        row("start to visible approval, ms", "start", theirs, ours),
        ["memory, MiB", *sizes, "", sizes[1] / sizes[0]],
    ]
    table(
        "Beside the peer", ["median", "reviewdash", "Aegra", "bare LangGraph", "times better"], rows
    )


def take_turns(teams, rounds, *, settle=lambda: None):
    """Each team's samples, turn by turn. Turns are short, since a machine's speed drifts."""
    samples = [defaultdict(list) for _ in teams]
    order, chance = list(zip(teams, samples, strict=True)), random.Random(0)
    for number in range(-WARM_UP, rounds):
        chance.shuffle(order)
        for team, sample in order:
            turn = _one_by_one(team[0])
            if len(team) > 1 and number % FLOOD_EVERY == 0:
                turn["rate"] = [_rate(team)]
            if number >= 0:
                for key, values in turn.items():
                    sample[key].append(values)
            settle()
    return samples


def _one_by_one(client):
    threads = []
    starts = [timed(lambda: threads.append(client.start())) for _ in range(TURN)]
    waiting = [client.find(thread) for thread in threads]
    return {"start": starts, "decide": [timed(client.approve, one) for one in waiting]}


def _rate(team):
    waiting = [team[0].find(team[0].start()) for _ in range(FLOOD)]
    return FLOOD / timed(in_parallel, type(team[0]).approve, team, waiting) * 1000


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
