import pytest

from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Approval, Interrupt, Vote
from approvals.services import erasure, threads
from tests.support.dump import tables_holding
from tests.support.lab import REFUND_REPLIES, ask, in_turn

PAYLOAD = {"action": "refund", "customer": "zqcustomer", "amount": "7391.46"}


def erase(lab, thread_id, by="admin", reason="Asked for in writing"):
    erasure.erase(thread_id, actor=lab.actor(by, "admin"), reason=reason)


def test_erasure_leaves_no_copy_in_any_table(lab):
    lab.configure(lines=REFUND_REPLIES)
    thread_id = lab.start(PAYLOAD)
    lab.decide(thread_id, note="Rang zqnote", edits={"amount": "6284.57"})
    secrets = ["zqcustomer", "7391.46", "7,391", "6284.57", "6,284", "zqnote"]
    secrets.append(Interrupt.objects.get().fingerprint)
    assert {"checkpoint_blobs", "approvals_content"} <= tables_holding("zqcustomer")

    erase(lab, thread_id)

    assert {secret: tables_holding(secret) for secret in secrets} == {s: set() for s in secrets}
    approval = Approval.objects.get()
    assert (approval.title, approval.status, approval.delivery) == (
        "Erased",
        "approved",
        "delivered",
    )
    assert Vote.objects.get().voter == "reviewer"
    event = lab.thread(thread_id).events.latest("number")
    assert (event.type, event.actor) == ("thread.erased", "admin")
    assert event.details == {"reason": "Asked for in writing"}


def test_errors_responses_and_reasons_are_erased_too(lab):
    def pay(state):
        raise ValueError("no account for zqerror")

    lab.configure(in_turn(ask, pay), lines="")
    thread_id = lab.start("Who is zqquestion?")
    lab.decide(thread_id, "respond", value="zqvalue")
    threads.close(thread_id, actor=lab.actor("admin"), reason="zqreason left")
    assert all(map(tables_holding, ["zqerror", "zqquestion", "zqvalue", "zqreason"]))

    erase(lab, thread_id)

    assert tables_holding("zq") == set()


def test_another_programs_checkpoints_stay_and_are_not_read_in_again(lab):
    lab.configure(lines=REFUND_REPLIES)
    thread_id = lab.elsewhere(
        {"value": PAYLOAD}, metadata={"requested_by": "zqcustomer@example.com"}
    )
    lab.discover()
    lab.decide(thread_id)

    erase(lab, thread_id)
    lab.discover()

    assert tables_holding("zqcustomer", ["reviewdash"]) == set()
    assert lab.state(thread_id)["value"] == PAYLOAD


def test_other_threads_keep_their_data(lab):
    lab.configure()
    erased, kept = (lab.decide(lab.start(PAYLOAD), note="Fine") for _ in range(2))
    erase(lab, erased.thread_id)
    kept.refresh_from_db()
    assert (kept.fields, kept.votes.get().note, kept.search_texts.count()) == (PAYLOAD, "Fine", 2)
    assert kept.events.get(type="approval.created").details["fields"] == PAYLOAD
    assert lab.log(kept.thread_id) == ["yes"]


def test_erasure_needs_an_admin_a_reason_and_an_ended_thread(lab):
    lab.configure()
    thread_id = lab.start(PAYLOAD)
    with pytest.raises(Conflict, match="this one is paused"):
        erase(lab, thread_id)
    lab.decide(thread_id)
    with pytest.raises(Forbidden):
        erase(lab, thread_id, by="manager")
    with pytest.raises(Invalid, match="Give a reason"):
        erase(lab, thread_id, reason=" ")
    assert Approval.objects.get().fields == PAYLOAD
