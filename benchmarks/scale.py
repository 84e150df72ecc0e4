"""Every list, at a thousand approvals and at up to a million."""

import json
import re
import statistics
from functools import partial
from uuid import uuid4

from benchmarks.rig import REFUND, api, browser, fill, median_time, serving, shell, table, timed

SIZES = (1_000, 100_000, 1_000_000)

# Cursors that stand 50 rows before the end of each list.
LAST_CURSORS = """
import json
from approvals.models import Approval
from approvals.queries import history, paging

def near_the_end(rows, order):
    backwards = [key[1:] if key[0] == "-" else f"-{key}" for key in order]
    last = rows.filter(id__in=rows.order_by(*backwards).values("id")[:51])
    return paging.page(last, order, None, 1).next_cursor

by_age = ("created_at", "id")
print(json.dumps({
    "inbox": near_the_end(Approval.objects.filter(status="pending"), by_age),
    "history": near_the_end(history.ended(), history.ORDER),
    "api": near_the_end(Approval.objects.all(), by_age),
}))
"""

# Who asks, and for what. `reviewer` sees by rule, and `legal` is in a rare group.
LISTS = {
    "inbox": ("reviewer", "/inbox/"),
    "inbox, last page": ("reviewer", "/inbox/?cursor={inbox}"),
    "inbox, by amount": ("reviewer", "/inbox/?sort=amount"),
    "inbox, rare group": ("legal", "/inbox/"),
    "inbox, common word": ("reviewer", "/inbox/?q=refund"),
    "history": ("everyone", "/history/"),
    "history, last page": ("everyone", "/history/?cursor={history}"),
    "history, rare graph": ("everyone", "/history/?graph=contracts"),
    "history, rare person": ("everyone", "/history/?person=legal-1"),
    "history, common word": ("everyone", "/history/?q=cracked"),
    "history, rare word": ("everyone", "/history/?q=cust_77"),
    "history, words that never meet": ("everyone", "/history/?q=refund+order"),
    "my runs": ("requester-1", "/runs/"),
    "overview": ("everyone", "/overview/"),
    "admin, front page": ("everyone", "/admin/"),
    "admin, threads": ("everyone", "/admin/approvals/thread/"),
    "admin, stale threads": ("everyone", "/admin/approvals/thread/?state=stale"),
    "admin, site events": ("everyone", "/admin/approvals/event/"),
    "API": ("token", "/approvals"),
    "API, last page": ("token", "/approvals?cursor={api}"),
    "API, pending": ("token", "/approvals?status=pending"),
    "API, common word": ("token", "/approvals?q=cracked"),
}
ROW = re.compile(rb"[0-9a-f]{8}-[0-9a-f]{4}-7|(refunds|orders|payouts)-[0-9]+")
WITHOUT_ROWS = {
    "history, words that never meet",
    "overview",
    "admin, front page",
    "admin, site events",
}
GIVE_A_PASSWORD = """
    UPDATE approvals_user SET password = (SELECT password FROM approvals_user
        WHERE username = 'everyone') WHERE username = 'requester-1'"""
WRITES = ("API, a vote", "API, a start")


def lists(rig):
    sizes = [SIZES[0], *(max(rig.size(size), SIZES[0]) for size in SIZES[1:])]
    columns = [_times(rig, size) for size in sizes]
    rows = [
        [name, *times, times[-1] / times[0]]
        for name, *times in zip([*LISTS, *WRITES], *columns, strict=True)
    ]
    header = ["ms at", *(f"{size:,}" for size in sizes), "largest / smallest"]
    table("Lists, by the number of approvals, a tenth of them pending", header, rows)


def _times(rig, size):
    with rig.site() as site:
        fill(site, size, pending=0.1, log=True)
        site.add_user("reviewer")
        site.add_user("legal", "reviewer", groups=["legal"])
        cursors = json.loads(shell(site, LAST_CURSORS))
        serving(site, "--no-worker")
        site.sql(GIVE_A_PASSWORD)
        people = ("reviewer", "legal", "everyone", "requester-1")
        clients = {name: browser(site, name) for name in people} | {"token": api(site, "reviewer")}
        times = []
        for name, (who, path) in LISTS.items():
            fetch = partial(clients[who].fetch, path.format(**cursors))
            # In a small database, what is rare may not occur.
            assert size < SIZES[1] or name in WITHOUT_ROWS or ROW.search(fetch()), name
            times.append(median_time(fetch))
        return [*times, _vote(clients["token"]), _start(api(site, "requester"))]


def _vote(reviewer):
    pending = reviewer("/approvals?status=pending&graph=refunds&limit=20")["items"]
    paths = (f"/approvals/{one['id']}/decision" for one in pending)
    return statistics.median(timed(reviewer, path, {"action": "reject"}) for path in paths)


def _start(requester):
    run = {"graph": "refunds", "input": REFUND}
    return median_time(lambda: requester("/runs", {**run, "thread_id": f"refund-{uuid4()}"}))
