"""What the benchmarks share: one durable Postgres, a lean HTTP client, clocks and tables."""

import json
import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.database import Cluster
from tests.support.processes import REVIEWDASH
from tests.support.site import REPOSITORY, Site, eventually

GRAPHS = Path(__file__).with_name("graphs")
REFUND = {"customer": "cust_9", "amount": "420.00", "reason": "The parcel arrived damaged."}


def graph_files():
    """The example refund graph as it stands, with a ledger that touches no disk."""
    files = {path.name: path.read_text() for path in GRAPHS.glob("*.py")}
    examples = ("refund.py", "support_agent.py")
    return files | {name: (REPOSITORY / "agents" / name).read_text() for name in examples}


def config_text(name="refunds"):
    return (GRAPHS / f"{name}.toml").read_text()


class Rig:
    def __init__(self, folder, postgres, scale):
        self.folder, self.scale = folder, scale
        self.cluster = Cluster(postgres)
        self._numbers = count()

    def size(self, full):
        """A count, cut down in a quick run."""
        return max(1, round(full * self.scale))

    def site(self, config=None, **options):
        """Not yet started. `everyone` holds each role but requester."""
        folder = self.folder / f"site-{next(self._numbers)}"
        url = self.cluster.new_database()
        config = config or config_text()
        site = Site(folder, config, files=graph_files(), database_url=url, **options)
        site.add_user("everyone", "reviewer", "manager", "admin")
        site.add_user("requester")
        return site


class Client:
    """One kept-alive connection. httpx would take a tenth of the CPU that is being measured."""

    def __init__(self, url, headers=None):
        address = urlsplit(url)
        self.prefix = address.path
        self.headers = {"Content-Type": "application/json", **(headers or {})}
        self.connection = HTTPConnection(address.hostname, address.port, timeout=600)
        self.used_at = 0.0

    def fetch(self, path, body=None):
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        if time.monotonic() - self.used_at > 3:  # The server may have hung up.
            self.connection.close()
        self.connection.request(method, self.prefix + path, data, self.headers)
        response = self.connection.getresponse()
        content, self.used_at = response.read(), time.monotonic()
        assert response.status < 300, (path, response.status, content[:500])
        return content

    def __call__(self, path, body=None):
        return json.loads(self.fetch(path, body))


def api(site, name):
    return Client(f"{site.url}/api/v1", {"Authorization": f"Bearer {site.token(name)}"})


def browser(site, name, **headers):
    cookies = "; ".join(f"{key}={value}" for key, value in site.signed_in(name).cookies.items())
    return Client(site.url, {"Cookie": cookies, **headers})


def serving(site, *options):
    site.start(*options)
    if "--no-worker" not in options:
        eventually(lambda: site.sql("SELECT 1 FROM procrastinate_workers"))
    return site


def require_no_failure(site):
    """A decision also counts as delivered where a later node has failed."""
    assert not site.sql("SELECT error FROM approvals_thread WHERE status = 'failed' LIMIT 1")


def timed(work, *args):
    """Milliseconds."""
    began = time.perf_counter()
    work(*args)
    return (time.perf_counter() - began) * 1000


def median_time(work, *args, repeats=9):
    work(*args)
    return statistics.median(timed(work, *args) for _ in range(repeats))


def median_of(turns):
    return statistics.median(sample for turn in turns for sample in turn)


def ratio(over, under):
    """Of two contenders' medians, given their turns, and where 95% of resamplings put it."""
    rounds, chance = list(zip(over, under, strict=True)), random.Random(0)

    def of(some):
        return median_of(one for one, _ in some) / median_of(other for _, other in some)

    draws = (of(chance.choices(rounds, k=len(rounds))) for _ in range(1000))
    low, *_, high = statistics.quantiles(draws, n=40)
    return f"{of(rounds):.2f} ({low:.2f} to {high:.2f})"


def in_parallel(work, clients, items):
    """Call `work(client, item)` for each item, from one thread for each client."""
    remaining = iter(list(items))
    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(lambda client: [work(client, item) for item in remaining], clients))


def memory(process):
    """MiB resident in a process and those that it started."""
    pids = ",".join(map(str, process.family()))
    return sum(map(int, subprocess.check_output(["ps", "-o", "rss=", "-p", pids]).split())) / 1024


def table(title, header, rows):
    def cell(value):
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(cell, row)), "|", flush=True)


def shell(site, code):
    """Run Python with the site's settings, for as long as it takes."""
    command = [*REVIEWDASH, "shell", "--no-imports", "--command", code]
    return subprocess.check_output(command, cwd=site.folder, env=site.env, text=True)


def fill(site, size, **options):
    shell(site, f"from benchmarks.fill import fill; fill({size}, **{options!r})")
    site.sql("CHECKPOINT")  # So that writing it all out falls into no measurement.


def seconds_until(site, condition, began, every=0.05):
    eventually(lambda: site.sql(condition)[0][0], timeout=1800, every=every)
    return time.perf_counter() - began


def copy_checkpoints(site, thread_id, new_ids):
    """`new_ids` is a query. No id within a thread depends on its own, so copies can be resumed."""
    for name in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
        site.sql(
            f"""INSERT INTO {name} SELECT copy.* FROM {name} one, ({new_ids}) AS new(id),
                jsonb_populate_record(one, jsonb_build_object('thread_id', new.id)) copy
            WHERE one.thread_id = %s""",
            [thread_id],
        )
        site.sql(f"VACUUM ANALYZE {name}")
