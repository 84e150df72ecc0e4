"""Each further feature at its usual size and at ten times that."""

import statistics
import time
from urllib.parse import urlencode

from benchmarks.contenders import Bare, Reviewdash
from benchmarks.rig import (
    browser,
    config_text,
    copy_checkpoints,
    fill,
    median_time,
    require_no_failure,
    serving,
    table,
    timed,
)
from tests.support.browser import sign_in
from tests.support.chromium import chromium

HEADER = ["", "usual size", "ms", "ten times that, ms", "ratio"]
APPROVE = {"action": "approve"}


def _row(name, size, unit, measure):
    usual, tenfold = measure(size), measure(10 * size)
    return [name, f"{size:,} {unit}", usual, tenfold, tenfold / usual]


def _fields(count):
    return {f"field_{number}": "A short value." for number in range(count)}


def _batch(calls):
    requests = [{"name": "pay", "args": {"amount": number}} for number in range(calls)]
    configs = [{"action_name": "pay", "allowed_decisions": ["approve"]}]
    return {"payload": {"action_requests": requests, "review_configs": configs}}


def _per_call(fields):
    call = {"type": "tool_approval", "name": "pay", "args": _fields(fields)}
    return {"payload": call, "schema": {"properties": {"type": {"const": "approve"}}}}


def _inbox(fields):
    request = {"action": "pay", "args": _fields(fields)}
    return {"payload": [{"action_request": request, "config": {"allow_accept": True}}]}


def _form(fields):
    properties = {name: {"type": "string"} for name in _fields(fields)}
    return {"payload": "?", "schema": {"type": "object", "properties": properties}}


def _conversation(length):
    earlier = [{"role": "user", "content": "Hello."}] * (length - 1)
    return {"messages": [*earlier, {"role": "user", "content": "cust_9 was charged 35.50 twice."}]}


def _rows(kilobytes):
    return {"payload": [{"line": number, "text": "words " * 166} for number in range(kilobytes)]}


# Graph, input, usual size, and its unit.
SHAPES = {
    "configured replies": ("plain", lambda n: {"payload": _fields(n)}, 10, "fields"),
    "middleware, batched": ("plain", _batch, 3, "calls"),
    "middleware, per call": ("plain", _per_call, 10, "arguments"),
    "Agent Inbox": ("plain", _inbox, 10, "arguments"),
    "response schema": ("plain", _form, 10, "fields"),
    "breakpoint": ("stops", lambda n: {"steps": 1, "payload": _fields(n)}, 10, "fields"),
    "create_agent": ("support", _conversation, 10, "messages"),
    "large payload": ("plain", _rows, 950, "KB"),
    "long thread": ("long", lambda n: {"steps": n}, 1000, "checkpoints"),
}


def shapes(rig):
    with rig.site(config_text("shapes")) as site:
        client, page = Reviewdash(serving(site)), browser(site, "everyone")

        def waiting(graph, given):
            return client.reviewer(f"/approvals?thread_id={client.start(given, graph)}")["items"]

        def decide(graph, given):
            """The last vote of a batch is the one that resumes."""
            *others, last = waiting(graph, given)
            for other in others:
                client.reviewer(f"/approvals/{other['id']}/decision", APPROVE)
            if "approve" not in last["actions"]:
                value = dict.fromkeys(given["schema"]["properties"], "x")
                return timed(client.approve, last["id"], {"action": "respond", "value": value})
            return timed(client.approve, last["id"])

        def decisions(graph, make):
            return lambda n: statistics.median(
                decide(graph, make(n)) for _ in range(3 if n > 900 else 9)
            )

        def opening(n):
            return median_time(
                page.fetch, f"/approvals/{waiting('plain', _rows(n))[0]['id']}/", repeats=3
            )

        rows = [
            _row(name, size if size < 900 else rig.size(size), unit, decisions(graph, make))
            for name, (graph, make, size, unit) in SHAPES.items()
        ]
        require_no_failure(site)
        rows.append(_row("large payload, opening its page", rig.size(950), "KB", opening))
    table("Decision to finished graph, by shape", HEADER, rows)


AS_IF_RUN_HERE = """
    UPDATE approvals_thread SET started_here = true, position = (
        SELECT max(checkpoint_id) || ':' FROM checkpoints WHERE thread_id = 'original')"""


def chores(rig):
    size, times = rig.size(10_000), {}
    for approvals in (size, 10 * size):
        with rig.site() as site:
            fill(site, approvals, pending=0, log=True)
            bare = Bare(site.folder, site.database_url)
            bare.approve(bare.start("original"))
            copy_checkpoints(site, "original", "SELECT id FROM approvals_thread")
            site.sql(AS_IF_RUN_HERE)
            start_up = timed(serving, site)
            page = browser(site, "everyone")
            times[approvals] = {
                "start-up, to a listening worker": start_up,
                "decision to finished graph": _decision(site),
                "export, CSV": timed(page.fetch, "/history/export.csv"),
                "export, JSON Lines": timed(page.fetch, "/history/export.jsonl"),
                "audit verify": timed(site.run, "audit", "verify"),
                "prune": timed(_prune, site),
            }
    rows = [
        _row(name, size, "approvals", lambda n, name=name: times[n][name]) for name in times[size]
    ]
    with rig.site() as site:
        rows.append(_row("bulk approve", 10, "approvals", _bulk(serving(site))))
        rows.append(_row("click to visible outcome", 10, "in the inbox", _click(site)))
    table("Pages and commands", HEADER, rows)


def _decision(site):
    client = Reviewdash(site)
    times = [timed(client.approve, client.find(client.start())) for _ in range(100)]
    require_no_failure(site)
    return statistics.median(times)


def _prune(site):
    assert site.spawn("prune", "--older-than", "1s", "--yes").wait() == 0
    assert site.sql("SELECT count(*) FROM approvals_thread WHERE pruned_at IS NULL")[0][0] < 100


def _bulk(site):
    client, session = Reviewdash(site), site.signed_in("everyone")

    def measure(count):
        items = [f"{client.find(client.start())}:1" for _ in range(count)]
        form = urlencode({"action": "approve", "confirm": 1, "item": items}, doseq=True)
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        took = timed(lambda: session.post("/inbox/bulk/", content=form, headers=headers))
        assert not client.reviewer("/approvals?status=pending")["items"]
        return took

    return measure


# Timed in the page, from the click to the graph's result in the receipt.
CLICK = """button => new Promise(resolve => {
    document.querySelectorAll(".receipt").forEach(receipt => receipt.remove());
    const began = performance.now();
    new MutationObserver(() => {
        if (document.querySelector(".receipt")?.textContent.includes("Paid 420.00"))
            resolve(performance.now() - began);
    }).observe(document.body, {childList: true, subtree: true});
    button.click();
})"""


def _click(site):
    client = Reviewdash(site)

    def measure(count):
        for _ in range(count):
            client.start()
        with chromium() as launched:
            page = sign_in(launched.new_page(), site.url, "everyone")
            times = []
            for _ in range(7):
                time.sleep(1)  # A reviewer reads first, and the page makes sure of it.
                button = page.locator("#decision").get_by_role("button", name="Approve", exact=True)
                times.append(button.evaluate(CLICK))
        return statistics.median(times)

    return measure
