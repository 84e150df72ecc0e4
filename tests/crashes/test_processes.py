"""Real workers that are killed, stopped, frozen and cut off, in the middle of a payment."""

import signal

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver

from tests.chaos.desk import persist
from tests.support.database import quick_postgres
from tests.support.lab import YES_OR_NO
from tests.support.processes import PATIENCE, eventually
from tests.support.site import REPOSITORY

GRAPHS = {
    "default": "",
    "idempotent": "idempotent = true",
    "capped": "concurrency = 1",
    "hurried": 'deadline = "1h"\non_deadline = "reject"',
    "limited": 'time_limit = "4s"',
}
CONFIG = '[graphs.broken]\npath = "missing.py:graph"\n' + "".join(
    f'[graphs.{name}]\npath = "tests.crashes.gated:build"\n{YES_OR_NO}{more}\n'
    for name, more in GRAPHS.items()
)
BOTH = ("default", "idempotent")
OURS = (
    "FROM pg_stat_activity WHERE application_name = 'reviewdash' AND datname = current_database()"
)


class Shop:
    """A thread's id begins with the name of its graph."""

    def __init__(self, site):
        self.site = site.start("--no-worker")
        self.requester = site.api(site.add_user("requester"))
        self.reviewer = site.api(site.add_user("reviewer"))

    def start(self, thread_id):
        run = {"graph": thread_id.partition("-")[0], "thread_id": thread_id}
        run["input"] = {"value": thread_id}
        assert persist(self.requester.post, "/runs", json=run).status_code == 202

    def approval(self, thread_id):
        def listed():
            return persist(self.reviewer.get, f"/approvals?thread_id={thread_id}").json()["items"]

        return eventually(listed)[0]

    def approve(self, thread_id):
        url = f"/approvals/{self.approval(thread_id)['id']}/decision"
        assert persist(self.reviewer.post, url, json={"action": "approve"}).status_code == 200

    def begin_paying(self, *thread_ids):
        for thread_id in thread_ids:
            self.start(thread_id)
        for thread_id in thread_ids:
            self.approve(thread_id)
        eventually(lambda: all(map(self.calls, thread_ids)))

    def let_pay(self, *thread_ids):
        for thread_id in thread_ids:
            (self.site.folder / f"open-{thread_id}").touch()

    def calls(self, thread_id):
        """Each as the node and the process that ran it."""
        ledger = self.site.folder / "ledger"
        lines = map(str.split, ledger.read_text().splitlines() if ledger.exists() else [])
        return [(node, int(pid)) for name, node, pid in lines if name == thread_id]

    def nodes(self, thread_id):
        return [node for node, _ in self.calls(thread_id)]

    def wait_until(self, thread_id, status):
        def check():
            thread = persist(self.requester.get, f"/threads/{thread_id}").json()
            assert thread["status"] == status, thread
            return thread

        return eventually(check)

    def assert_recovery_follows_the_rule(self, default="default", idempotent="idempotent"):
        assert "stopped while running pay" in self.wait_until(default, "failed")["error"]
        eventually(lambda: self.nodes(idempotent) == ["pay", "pay"])
        self.let_pay(default, idempotent)
        self.wait_until(idempotent, "finished")
        assert self.nodes(default) == ["pay"]
        assert self.nodes(idempotent) == ["pay", "pay", "thank"]


@pytest.fixture
def make_shop(make_site):
    def make(env=(), **options):
        return Shop(make_site(CONFIG, env={"PYTHONPATH": str(REPOSITORY), **dict(env)}, **options))

    return make


def test_a_deploy_lets_the_node_finish_and_a_fresh_process_goes_on(make_shop):
    shop = make_shop()
    old = shop.site.start_worker()
    shop.start("default-paused")
    shop.begin_paying("default")
    shop.wait_until("default-paused", "paused")
    old.terminate()
    eventually(lambda: not shop.site.sql("SELECT 1 FROM procrastinate_workers"))
    shop.let_pay("default", "default-paused")
    assert old.wait(PATIENCE) == 0
    shop.approve("default-paused")

    new = shop.site.start_worker()
    shop.wait_until("default", "finished")
    shop.wait_until("default-paused", "finished")
    assert shop.calls("default") == [("pay", old.pid), ("thank", new.pid)]
    assert shop.calls("default-paused") == [("pay", new.pid), ("thank", new.pid)]


def test_after_kill_9_or_a_cut_connection_only_an_idempotent_graph_goes_on(make_shop):
    shop = make_shop()
    worker = shop.site.start_worker()
    shop.begin_paying(*BOTH)
    worker.crash()
    shop.site.start_worker()
    shop.assert_recovery_follows_the_rule()

    shop.begin_paying("default-2", "idempotent-2")
    shop.site.sql(f"SELECT pg_terminate_backend(pid) {OURS}")
    shop.assert_recovery_follows_the_rule("default-2", "idempotent-2")


def test_a_frozen_worker_loses_its_locks_and_saves_nothing_on_waking(make_shop):
    shop = make_shop({"REVIEWDASH_SILENCE_LIMIT": "6"})
    frozen = shop.site.start_worker()
    shop.begin_paying(*BOTH)
    frozen.send_signal(signal.SIGSTOP)
    other = shop.site.start_worker()
    shop.assert_recovery_follows_the_rule()
    assert other.stop() == 0
    saved = "SELECT count(*) FROM checkpoint_writes WHERE thread_id = ANY(%s)"
    before = shop.site.sql(saved, [list(BOTH)])

    frozen.send_signal(signal.SIGCONT)
    shop.begin_paying("default-2")
    assert shop.site.sql(saved, [list(BOTH)]) == before
    assert shop.nodes("default") == ["pay"]


def test_web_and_worker_outlast_postgres_even_as_the_worker_starts(make_shop, tmp_path):
    postgres = quick_postgres(tmp_path / "database")
    with postgres.running():
        shop = make_shop(database_url=postgres.url())
        (shop.site.folder / "slow-import").touch()
        worker = shop.site.start_worker()
        eventually(lambda: shop.calls("worker"))
        postgres.stop()
        (shop.site.folder / "slow-import").unlink()
        eventually(lambda: "out of reach" in shop.site.log() or worker.poll() is not None)
        assert worker.poll() is None
        postgres.start()
        shop.begin_paying(*BOTH)
        postgres.stop(signal.SIGKILL)
        postgres.start()
        shop.assert_recovery_follows_the_rule()
        assert {pid for _, pid in shop.calls("idempotent")} == {worker.pid}


def test_slow_nodes_starve_no_other_graph_deadline_or_withdrawal(make_shop):
    shop = make_shop()
    worker = shop.site.start_worker("--concurrency", "1")
    shop.begin_paying("capped-1")
    shop.start("capped-2")
    shop.start("default-deleted")
    shop.begin_paying("limited")
    assert "pay ran past the time limit" in shop.wait_until("limited", "failed")["error"]

    shop.start("hurried")
    shop.begin_paying("default")  # Now every slot is taken.
    shop.site.sql("UPDATE approvals_approval SET deadline = now() WHERE thread_id = 'hurried'")
    with psycopg.connect(shop.site.database_url, autocommit=True) as conn:
        PostgresSaver(conn).delete_thread("default-deleted")
    eventually(lambda: shop.approval("default-deleted")["status"] == "withdrawn")
    eventually(lambda: shop.approval("hurried")["status"] == "rejected")
    assert shop.site.sql("SELECT 1 FROM checkpoints WHERE thread_id = 'capped-2'") == []

    shop.let_pay("default", "capped-1", "hurried")
    assert worker.stop() == 0  # Although the node that overran never returns.
    assert shop.site.log().count("The graph broken is not run") <= 2
