"""The example in agents/orders-js, with its own config, as a callback graph."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import psycopg
import pytest

from approvals.channels import signed
from tests.support.processes import PATIENCE, Process, clean_environment, eventually, free_port
from tests.support.receiver import SECRET
from tests.support.site import REPOSITORY

EXAMPLE = REPOSITORY / "agents/orders-js"


class Shop:
    def __init__(self, node, folder, database_url, make_desk):
        self.node, self.log, self.database_url = node, folder / "log", database_url
        port = str(free_port())
        self.url = f"http://127.0.0.1:{port}"
        config = (EXAMPLE / "reviewdash.toml").read_text().replace("3000", port)
        self.desk = make_desk(config, env={"ORDERS_SECRET": SECRET})
        self.env = clean_environment() | {
            "ORDERS_DATABASE_URL": database_url,
            "ORDERS_SECRET": SECRET,
            "REVIEWDASH_URL": self.desk.site.url,
            "REVIEWDASH_TOKEN": self.desk.site.token("shop"),
            "HOST": "127.0.0.1",
            "PORT": port,
        }
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    def start(self):
        self.log.write_text("")
        self.process = Process([self.node, "server.js"], log=self.log, cwd=EXAMPLE, env=self.env)
        eventually(lambda: "The shop is at" in self.log.read_text() or self.process.poll())
        assert self.process.poll() is None, self.log.read_text()

    def refund(self, order, **amounts):
        items = [{"item": item, "amount": amount} for item, amount in amounts.items()]
        return self.http.post("/refunds", json={"order": order, "items": items}).status_code

    def outcomes(self, order):
        return self.http.get(f"/refunds/{order}").json()["outcomes"]

    def paid(self, order):
        query = "SELECT item, amount::text FROM payments WHERE order_id = %s"
        with psycopg.connect(self.database_url) as conn:
            return dict(conn.execute(query, [order]))

    def send(self, order, message_id, reply, *, secret=SECRET):
        """A decision for the order's only question, as reviewdash would send it."""
        query = "SELECT key FROM approvals_interrupt WHERE thread_id = %s"
        ((key,),) = self.desk.site.sql(query, [order])
        data = {"graph": "orders", "thread_id": order, "resume": {key: reply}}
        body = json.dumps({"type": "thread.resume", "data": data})
        return signed.post(f"{self.url}/resume", secret, message_id, body)


@pytest.fixture(scope="module")
def shop(node, cluster, make_desk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    shop = Shop(node, folder, cluster.new_database(migrated=False), make_desk)
    shop.start()
    yield shop
    shop.process.crash()
    shop.http.close()
    print(shop.log.read_text())  # noqa: T201


@pytest.fixture
def desk(shop):
    return shop.desk


def restart(shop):
    shop.process.crash()
    shop.start()


def test_a_refund_approved_after_a_restart_is_paid_as_edited(shop, desk):
    assert shop.refund("approved", kettle="42.00") == 202
    (approval,) = desk.pending("approved")
    assert approval["node"] == "refund_item"
    restart(shop)

    assert desk.decide(approval, edits={"amount": "40.00"})["delivery"] == "delivered"

    assert shop.paid("approved") == {"kettle": "40.00"}
    assert desk.thread("approved")["status"] == "finished"
    assert shop.refund("approved", kettle="42.00") == 409


def test_a_refund_rejected_after_a_restart_is_not_paid(shop, desk):
    shop.refund("rejected", kettle="42.00")
    restart(shop)
    desk.decide(*desk.pending("rejected"), "reject", note="Used for a year")
    assert shop.outcomes("rejected") == {"kettle": "declined: Used for a year"}
    assert shop.paid("rejected") == {}


def test_parallel_questions_each_get_their_own_answer(shop, desk):
    shop.refund("parallel", cup="1.00", pot="2.00", kettle="3.00")
    cup, pot, kettle = desk.pending("parallel", 3)
    desk.decide(pot)
    assert (shop.paid("parallel"), desk.thread("parallel")["status"]) == ({"pot": "2.00"}, "paused")
    restart(shop)

    desk.decide(cup, "reject", wait=0)
    desk.decide(kettle)

    desk.reaches("parallel", "finished")
    assert shop.paid("parallel") == {"pot": "2.00", "kettle": "3.00"}
    assert desk.fates("parallel") == [("approved", "delivered")] * 2 + [("rejected", "delivered")]


def test_a_passed_deadline_declines_the_refund(shop, desk):
    shop.refund("late", kettle="42.00")
    restart(shop)
    desk.site.sql(
        "UPDATE approvals_approval SET deadline = deadline - %s WHERE thread_id = 'late'",
        [timedelta(days=7)],
    )
    desk.reaches("late", "finished")
    assert shop.outcomes("late") == {"kettle": "declined: Auto-rejected after 7 days"}


def test_a_decision_waits_while_the_shop_is_down(shop, desk):
    shop.refund("outage", kettle="42.00")
    shop.process.crash()
    desk.decide(*desk.pending("outage"), wait=0)
    assert "could not be reached" in eventually(lambda: desk.problem("orders"))
    assert desk.fates("outage") == [("approved", "queued")]

    shop.start()

    desk.reaches("outage", "finished")
    assert (shop.paid("outage"), desk.problem("orders")) == ({"kettle": "42.00"}, "")


def test_a_shop_killed_in_the_middle_of_a_payment_pays_once(shop, desk):
    shop.refund("midway", kettle="42.00")
    with psycopg.connect(shop.database_url) as conn:
        conn.execute("LOCK payments")
        desk.decide(*desk.pending("midway"), wait=0)
        waiting = "SELECT FROM pg_locks WHERE relation = 'payments'::regclass AND NOT granted"
        eventually(lambda: conn.execute(waiting).rowcount)
        shop.process.crash()
    shop.start()

    desk.reaches("midway", "finished")
    assert desk.fates("midway") == [("approved", "delivered")]
    assert shop.outcomes("midway") == {"kettle": "refunded 42.00"}
    assert shop.paid("midway") == {"kettle": "42.00"}


def test_a_pause_while_reviewdash_is_down_is_reported_later(shop, desk):
    desk.site.crash()
    assert shop.refund("unheard", kettle="42.00") == 202
    shop.process.crash()
    desk.site.start()
    shop.start()
    desk.decide(*desk.pending("unheard"))
    assert shop.paid("unheard") == {"kettle": "42.00"}


def test_the_shop_checks_the_signature_and_takes_one_decision_once(shop, desk):
    shop.refund("direct", kettle="42.00")
    yes, no = {"approved": True, "amount": "42.00"}, {"approved": False, "note": "No"}
    assert shop.send("direct", "a", yes, secret="whsec_" + "A" * 44) == 401
    assert shop.http.post("/resume", json={}).status_code == 401

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: shop.send("direct", "b", no), range(4))) == [204] * 4
    assert shop.send("direct", "b", yes) == 204
    assert shop.send("direct", "c", yes) == 409

    assert desk.decide(*desk.pending("direct"))["delivery"] == "dropped"
    assert (shop.outcomes("direct"), shop.paid("direct")) == ({"kettle": "declined: No"}, {})
