"""Every list, at a thousand approvals and at up to a million."""

import json

from benchmarks.rig import api, browser, fill, median_time, serving, shell, table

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
    "overview": ("everyone", "/overview/"),
    "admin, front page": ("everyone", "/admin/"),
    "admin, threads": ("everyone", "/admin/approvals/thread/"),
    "admin, stale threads": ("everyone", "/admin/approvals/thread/?state=stale"),
    "admin, events": ("everyone", "/admin/approvals/event/"),
    "API": ("token", "/approvals"),
    "API, last page": ("token", "/approvals?cursor={api}"),
    "API, pending": ("token", "/approvals?status=pending"),
    "API, common word": ("token", "/approvals?q=cracked"),
}


def lists(rig):
    sizes = [SIZES[0], *(max(rig.size(size), SIZES[0]) for size in SIZES[1:])]
    columns = [_times(rig, size) for size in sizes]
    rows = [
        [name, *times, times[-1] / times[0]] for name, *times in zip(LISTS, *columns, strict=True)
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
        clients = {name: browser(site, name) for name in ("reviewer", "legal", "everyone")}
        clients["token"] = api(site, "reviewer")
        return [
            median_time(clients[who].fetch, path.format(**cursors)) for who, path in LISTS.values()
        ]
