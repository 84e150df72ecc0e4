import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import connection
from django.db.models import F

from approvals import rows
from approvals.models import IdempotencyKey, Thread, Vote
from tests.api.conftest import refusal
from tests.support.lab import REFUND_REPLIES, YES_OR_NO
from tests.support.processes import free_port


def test_a_repeated_start_shows_the_thread_and_starts_no_second_turn(api, lab):
    requester = api("requester")
    first = requester.start(key="k", new_turn=True)
    assert requester.start(key="k", new_turn=True).json() == first.json()
    lab.work()
    lab.decide("t-1")
    again = requester.start(key="k", new_turn=True, query="?wait=60")
    assert (again.status_code, again.json()["status"]) == (202, "finished")
    assert lab.events("t-1").count("thread.started") == 1


def test_a_repeated_decision_is_one_vote_whatever_the_order_of_its_keys(api, lab):
    lab.configure(lines=REFUND_REPLIES)
    approval, reviewer = lab.ask_about({"amount": 5.0}), api()
    first = reviewer.decide(approval, key="k", note="Less.", edits={"amount": 4.5})
    again = reviewer.decide(approval, key="k", edits={"amount": 4.5}, note="Less.")
    assert (again.status_code, again.json()) == (200, first.json())
    assert Vote.objects.count() == 1
    assert reviewer.decide(approval, key="another").status_code == 409


def test_a_key_is_refused_for_another_body_or_address(api, lab):
    one, other, reviewer = lab.ask_about("one"), lab.ask_about("other"), api()
    reviewer.decide(one, key="k")
    used = (422, "This Idempotency-Key was already used for a different request.")
    assert refusal(reviewer.decide(one, "reject", key="k")) == used
    assert refusal(reviewer.decide(other, key="k")) == used
    assert api("reviewer-2").decide(other, key="k").json()["status"] == "approved"


def test_a_refused_call_does_not_use_up_its_key(api):
    requester = api("requester")
    assert requester.start(" ", key="k").status_code == 422
    assert requester.start(key="k").status_code == 202


def test_a_key_and_its_effect_are_kept_together_or_not_at_all(api):
    with connection.cursor() as cursor:  # Fails at commit, once both are written.
        cursor.execute("""
            CREATE FUNCTION crash() RETURNS trigger AS 'BEGIN RAISE EXCEPTION ''no''; END'
                LANGUAGE plpgsql;
            CREATE CONSTRAINT TRIGGER crash AFTER INSERT ON approvals_idempotencykey
                INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION crash()""")
        try:
            assert api("requester").start(key="k").status_code == 500
        finally:
            cursor.execute("DROP FUNCTION crash CASCADE")
    assert not Thread.objects.exists()
    assert not IdempotencyKey.objects.exists()


def test_repeats_at_the_same_moment_all_succeed_with_one_vote(api, lab):
    approval, reviewer, together = lab.ask_about("ok?"), api(), threading.Barrier(6)

    def call(_):
        together.wait()
        try:
            return reviewer.decide(approval, key="k").json()["status"]
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(call, range(6))) == ["approved"] * 6
    assert Vote.objects.count() == 1


def test_after_a_day_a_key_is_free_and_old_ones_are_deleted(api):
    requester = api("requester")
    requester.start("t-1", key="k")
    requester.start("t-2", key="old")
    IdempotencyKey.objects.update(created_at=F("created_at") - timedelta(hours=23))
    assert requester.start("t-3", key="k").status_code == 422
    IdempotencyKey.objects.update(created_at=F("created_at") - timedelta(hours=2))
    assert requester.start("t-3", key="k").json()["thread_id"] == "t-3"
    assert IdempotencyKey.objects.count() == 1


def test_nothing_of_the_request_is_kept_with_the_key(api, lab):
    api().decide(lab.ask_about("ok?"), key="customer-9", note="Her card was stolen.")
    ((kept,),) = rows.query("SELECT k::text FROM approvals_idempotencykey k")
    assert "stolen" not in kept
    assert "customer" not in kept


def test_an_empty_or_overlong_key_is_refused(api):
    for key in ("", "k" * 256):
        status, detail = refusal(api("requester").start(key=key))
        assert (status, detail.split(":")[0]) == (422, "Idempotency-Key")


def test_a_late_repeat_neither_reopens_a_question_nor_withdraws_its_successor(
    api, lab, monkeypatch
):
    monkeypatch.setenv("SHOP_SECRET", "whsec_" + "a" * 32)
    shop = f'callback = "http://127.0.0.1:{free_port()}/"\nsecret_env = "SHOP_SECRET"\n'
    lab.use_config(f"[graphs.shop]\n{shop}{YES_OR_NO}")
    program = api("requester")
    question = {"graph": "shop", "thread_id": "order-1", "interrupt_id": "a"}

    def send(path, key, **more):
        (item,) = program.post(path, question | more, key).json()["items"]
        return item["id"], item["status"]

    first, _ = send("/approvals", "ask", payload="ok?")
    assert send("/withdrawals", "end") == (first, "withdrawn")
    assert send("/approvals", "ask", payload="ok?") == (first, "withdrawn")
    second, _ = send("/approvals", "ask again", payload="ok?")
    assert send("/withdrawals", "end") == (first, "withdrawn")
    assert str(lab.approval("order-1").id) == second != first
