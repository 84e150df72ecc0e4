"""The graphs in agents/, under the config that the demo serves."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from django.contrib.auth import authenticate

from approvals import demo, worker
from approvals.demo import history
from approvals.models import Approval, Thread

REFUND = {"customer": "cust_9", "amount": "420.00", "reason": "Damaged."}


@pytest.fixture
def ledger(lab, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWDASH_HOME", str(tmp_path))
    settings.REVIEWDASH_CONFIG = Path(__file__).parent.parent / "reviewdash.toml"
    lab.runtimes = worker.load_graphs()

    def entries():
        if not (tmp_path / "ledger.sqlite3").exists():
            return []
        with closing(sqlite3.connect(tmp_path / "ledger.sqlite3")) as books:
            return [entry for (entry,) in books.execute("SELECT entry FROM entries")]

    return entries


def test_a_refund_is_paid_after_the_pause_for_the_amount_that_was_approved(lab, ledger):
    thread_id = lab.start(given=REFUND, graph="refunds")
    assert (lab.thread(thread_id).waiting_on, ledger()) == (["request_approval"], [])
    lab.decide(thread_id, edits={"amount": 300})
    assert ledger() == ["Paid 300.00 to cust_9."]
    assert lab.thread(thread_id).state["outcome"] == "Paid 300.00 to cust_9."


def test_a_rejected_refund_is_not_paid(lab, ledger):
    lab.decide(lab.start(given=REFUND, graph="refunds"), "reject")
    assert ledger() == ["Told cust_9 that it was declined."]


def test_a_refund_that_is_approved_in_two_turns_is_paid_once(lab, ledger):
    thread_id = lab.start(given=REFUND, graph="refunds")
    lab.decide(thread_id)
    lab.decide(lab.start(given=REFUND, graph="refunds", thread_id=thread_id, new_turn=True))
    assert ledger() == ["Paid 420.00 to cust_9."]


@pytest.mark.parametrize("amount", ["-5", "0.001", "1,500", "NaN", None, True])
def test_an_amount_that_is_no_money_fails_the_thread_with_the_cause(lab, ledger, amount):
    thread = lab.thread(lab.start(given={**REFUND, "amount": amount}, graph="refunds"))
    assert thread.status == "failed"
    assert thread.error.startswith("draft_refund raised ValueError: the amount must be positive")


def test_only_an_order_refund_over_100_pauses(lab, ledger):
    small = lab.start(given={"order_id": "1", "amount": 100}, graph="orders")
    large = lab.start(given={"order_id": "2", "amount": 100.01}, graph="orders")
    assert (lab.thread(small).status, ledger()) == ("finished", ["Paid 100.00 to order 1."])
    assert lab.approval(large).title == "Refund 100.01 for order 2"
    lab.decide(large)
    assert ledger()[1:] == ["Paid 100.01 to order 2."]


def test_the_agent_makes_only_the_calls_that_were_approved(lab, ledger):
    given = {"messages": [{"role": "user", "content": "cust_9 was charged 35.50 twice."}]}
    credit, email = lab.pending(lab.start(given=given, graph="support"))
    lab.decide(credit, edits={"amount": 30})
    lab.decide(email, "reject")
    assert ledger() == ["Paid 30.00 to cust_9."]


def test_a_vendor_needs_both_of_its_reviews(lab, ledger):
    lab.person("finance-1", groups=["finance"])
    lab.person("security-1", groups=["security"])
    thread_id = lab.start(given={"vendor": "Example", "yearly_cost": 9000}, graph="vendors")
    access, budget = sorted(lab.pending(thread_id), key=lambda approval: approval.node)
    assert budget.title == "Spend 9,000.00 a year with Example"
    lab.decide(budget, by="finance-1")
    assert ledger() == []
    lab.decide(access, by="security-1")
    assert ledger() == ["Opened an account for Example."]


def test_the_demo_has_open_approvals_and_history_and_new_passwords_each_time(ledger, monkeypatch):
    monkeypatch.setattr(history, "PAST_RUNS", 20)
    first = demo.seed()
    statuses = Counter(Approval.objects.values_list("status", flat=True))
    assert min(statuses["pending"], statuses["approved"], statuses["rejected"]) > 0
    assert list(Thread.objects.filter(status="failed").values_list("id")) == [("refund-1044",)]

    second = demo.seed()

    assert Approval.objects.count() == statuses.total()
    assert authenticate(username="manager", password=second["manager"])
    assert not authenticate(username="manager", password=first["manager"])
