"""From a run's start, through a decision, to the finished graph."""

from decimal import Decimal

import pytest
from django.db import DatabaseError, connection

from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Event, Thread, Vote
from tests.support.lab import REFUND_REPLIES, ask, in_turn


def test_an_approved_thread_finishes_with_the_configured_reply(lab):
    lab.configure(lines=REFUND_REPLIES)
    thread_id = lab.start({"action": "refund", "customer": "cust_9", "amount": "420.00"})
    thread = lab.thread(thread_id)
    assert (thread.status, thread.waiting_on) == ("paused", ["ask"])
    assert lab.approval(thread_id).title == "Refund 420.00 to cust_9"

    approval = lab.decide(thread_id, note=" Fine.\r\n")

    assert (approval.status, approval.delivery) == ("approved", "delivered")
    assert lab.thread(thread_id).status == "finished"
    assert lab.log(thread_id) == [{"approved": True, "note": "Fine.", "amount": "420.00"}]
    assert lab.events(thread_id) == [
        "thread.started",
        "approval.created",
        "vote.cast",
        "approval.decided",
        "decision.delivered",
        "thread.finished",
    ]


def test_a_decision_is_committed_with_its_job(lab):
    lab.configure()
    thread_id = lab.start()
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM procrastinate_jobs")
        approval = lab.decide(thread_id, "reject", work=False)
        cursor.execute("SELECT task_name, args ->> 'thread_id' FROM procrastinate_jobs")
        assert cursor.fetchall() == [("tend", thread_id)]
    assert (approval.delivery, lab.thread(thread_id).status) == ("queued", "running")


def test_a_second_decision_is_told_who_decided(lab):
    lab.configure()
    approval = lab.decide(lab.start(), "reject", by="reviewer-1")
    with pytest.raises(Conflict, match="already rejected by reviewer-1"):
        lab.decide(approval, by="reviewer-2")
    assert lab.log(approval.thread_id) == ["no"]


def test_a_requester_cannot_vote_on_their_own_run(lab):
    lab.configure()
    lab.person("requester", "requester", "reviewer")
    with pytest.raises(Forbidden, match="You requested"):
        lab.decide(lab.start(), by="requester")


def test_a_thread_paused_elsewhere_is_found_and_keeps_its_types_through_an_edit(lab):
    lab.configure(lines=REFUND_REPLIES)
    approval = lab.ask_about({"amount": Decimal("420.00")})
    lab.decide(approval, edits={"amount": "300.50"})
    assert repr(lab.log(approval.thread_id)[0]["amount"]) == "Decimal('300.50')"


def test_a_nul_in_a_note_changes_nothing(lab):
    lab.configure()
    thread_id = lab.start()
    with pytest.raises(Invalid, match="NUL"):
        lab.decide(thread_id, note="a\0b")
    assert not Vote.objects.exists()
    assert lab.thread(thread_id).status == "paused"


def test_a_thread_id_with_a_checkpoint_is_taken(lab):
    lab.configure(in_turn(lambda state: {}))
    with pytest.raises(Conflict, match="already in use"):
        lab.start(thread_id=lab.elsewhere({"value": 1}))
    assert not Thread.objects.exists()


def test_a_node_that_raises_fails_the_thread_and_is_named(lab):
    def pay(state):
        raise ValueError("the bank is shut")

    lab.configure(in_turn(ask, pay))
    approval = lab.decide(lab.start())
    thread = lab.thread(approval.thread_id)
    assert (thread.status, thread.error) == ("failed", "pay raised ValueError: the bank is shut")
    assert approval.delivery == "delivered"


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE approvals_event SET actor = 'x'",
        "DELETE FROM approvals_event",
        "TRUNCATE approvals_event",
    ],
)
def test_the_database_refuses_to_change_events(lab, statement):
    lab.configure()
    lab.start()
    with pytest.raises(DatabaseError, match="append-only"), connection.cursor() as cursor:
        cursor.execute(statement)
    assert Event.objects.count() == 2
