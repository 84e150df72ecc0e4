"""The admin's actions on threads, through its pages."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from langgraph.types import Command, interrupt

from approvals.admin import confirming
from approvals.admin.interventions import INTERVENTIONS
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Approval, Event, Vote
from approvals.services import deadlines, threads
from tests.admin.helpers import (
    REJECTING,
    THREADS,
    confirm,
    failing_once,
    listed,
    pass_days,
    preview,
)
from tests.support.lab import REFUND_REPLIES, ask, in_turn, side_by_side


def last_event(lab, thread_id):
    event = lab.thread(thread_id).events.order_by("number").last()
    return event.type, event.actor, event.details.get("reason")


def test_rejecting_in_bulk_previews_first_and_sends_the_reason_to_each_graph(lab, admin):
    lab.configure(lines=REFUND_REPLIES)
    ids = [lab.start({"action": "refund", "amount": amount}) for amount in (10, 20)]
    previewed = preview(admin, "reject", *ids)
    assert "Rejects “Refund 20" in previewed.text
    assert not Vote.objects.exists()
    assert "Rejected 2 threads." in confirm(admin, previewed).text
    lab.work()
    for thread_id in ids:
        assert lab.log(thread_id) == [{"approved": False, "note": "Nobody answered."}]
    assert set(Vote.objects.values_list("voter", "channel")) == {("admin", "admin")}


@pytest.mark.parametrize(("reason", "error"), [(" ", "Give a reason."), ("x" * 10_001, "longer")])
def test_an_action_needs_a_fit_reason(lab, admin, reason, error):
    lab.configure()
    thread_id = lab.start()
    assert error in confirm(admin, preview(admin, "close", thread_id), reason).text
    assert lab.pending(thread_id)


def test_an_action_that_was_not_previewed_is_refused(lab, admin):
    lab.configure()
    shown = preview(admin, "extend", lab.start()).context["shown"]
    for given in ("", shown):
        response = admin.post(f"{THREADS}actions/close/", {"shown": given, "reason": "Late."})
        assert response.status_code == 400


def test_selecting_all_acts_only_on_what_the_preview_showed(lab, admin):
    lab.configure()
    shown = [lab.start(), lab.start()]
    previewed = preview(admin, "close", shown[0], query="?status=paused", everything=True)
    later = lab.start()
    confirm(admin, previewed)
    assert (sorted(listed(admin, "?status=closed")), listed(admin, "?status=paused")) == (
        shown,
        [later],
    )


def test_an_action_takes_a_limited_number_of_threads_and_says_so(lab, admin, monkeypatch):
    monkeypatch.setattr(confirming, "COUNT_CAP", 2)
    lab.configure()
    ids = [lab.start() for _ in range(3)]
    previewed = preview(admin, "close", ids[0], everything=True)
    assert "One action takes 2 threads" in previewed.text
    assert "Closed 2 threads." in confirm(admin, previewed).text


def test_a_question_asked_after_the_preview_is_not_rejected_and_the_winner_is_named(lab, admin):
    def second(state):
        return {"log": [interrupt("and this?")]}

    lab.configure(in_turn(ask, second))
    moved, still = lab.start(), lab.start()
    previewed = preview(admin, "reject", moved, still)
    lab.decide(moved, by="reviewer-1")
    page = confirm(admin, previewed).text
    assert "Rejected 1 thread." in page
    assert "It changed after the preview: approved by reviewer-1." in page
    assert "Nobody answered." in page
    assert (lab.approval(moved).node, lab.pending(still)) == ("second", [])


def test_becoming_overdue_after_the_preview_changes_nothing_for_it(lab, admin):
    lab.configure()
    thread_id = lab.start()
    confirm(admin, preview(admin, "extend", thread_id), by="1d")
    pass_days(2)
    previewed = preview(admin, "reject", thread_id)
    assert deadlines.enforce() == 1
    assert "Rejected 1 thread." in confirm(admin, previewed).text


def test_a_thread_with_an_approval_that_takes_no_rejection_says_so(lab, admin, by_admin):
    def sign(state):
        return {"log": [interrupt("Sign here")]}

    lines = '[graphs.main.nodes.ask]\napprove = "yes"\nreject = "no"\n'
    lab.configure(side_by_side(ask, sign), lines)
    thread_id = lab.start()
    previewed = preview(admin, "reject", thread_id)
    assert "“Sign here” cannot be rejected, so none of the thread" in previewed.text
    assert not previewed.context["affected"]
    with pytest.raises(Invalid, match="can be closed instead"):
        threads.reject(thread_id, **by_admin)
    assert len(lab.pending(thread_id)) == 2


def test_rejecting_a_breakpoint_closes_the_thread_and_runs_nothing(lab, admin):
    lab.configure(in_turn(failing_once(), interrupt_before=["pay"]))
    thread_id = lab.start()
    previewed = preview(admin, "reject", thread_id)
    assert "the thread is closed" in previewed.text
    confirm(admin, previewed)
    lab.work()
    assert lab.thread(thread_id).status == "closed"


def test_extending_takes_a_duration_and_keeps_the_reason_over_a_bad_one(lab, admin):
    lab.configure(lines=REJECTING)
    thread_id = lab.start()
    before = lab.approval(thread_id).deadline
    previewed = preview(admin, "extend", thread_id)
    for by, error in [("soon", "is not a duration"), ("0d", "more than nothing")]:
        page = confirm(admin, previewed, "On leave.", by=by).text
        assert error in page
        assert "On leave." in page
    confirm(admin, previewed, "On leave.", by=" 2 D")
    assert lab.approval(thread_id).deadline == before + timedelta(days=2)
    assert last_event(lab, thread_id) == ("approval.extended", "admin", "On leave.")


def test_escalating_gives_the_group_a_vote(lab, admin):
    lab.configure(lines=REJECTING + '[[graphs.main.rules]]\ngroup = "finance"\n')
    lab.person("lead-1", groups=["leads"])
    thread_id = lab.start()
    confirm(admin, preview(admin, "escalate", thread_id), group="leads")
    assert last_event(lab, thread_id) == ("approval.escalated", "admin", "Nobody answered.")
    assert lab.decide(thread_id, by="lead-1").status == "approved"


def test_retrying_goes_on_with_the_decision_and_spares_threads_that_did_not_fail(lab, admin):
    lab.configure(in_turn(ask, failing_once()))
    failed, paused = lab.decide(lab.start()).thread_id, lab.start()
    previewed = preview(admin, "retry", failed, paused)
    assert "Only a failed thread can be retried, and this one is paused." in previewed.text
    confirm(admin, previewed)
    assert last_event(lab, failed) == ("thread.retried", "admin", "Nobody answered.")
    lab.work()
    assert (lab.thread(failed).status, lab.log(failed)) == ("finished", ["yes", "paid"])


def test_asking_again_frees_a_thread_that_an_answer_jammed(lab, admin):
    def count(state):
        return {"log": [int(interrupt("How many?"))]}

    lab.configure(in_turn(count), "")
    thread_id = lab.decide(lab.start(), "respond", value="three").thread_id
    assert lab.thread(thread_id).status == "failed"
    confirm(admin, preview(admin, "ask_again", thread_id))
    assert last_event(lab, thread_id) == ("thread.asked_again", "admin", "Nobody answered.")
    lab.work()
    lab.decide(thread_id, "respond", value="3")
    assert (lab.thread(thread_id).status, lab.log(thread_id)) == ("finished", [3])


def test_closing_drops_a_queued_decision_and_says_so_first(lab, admin):
    lab.configure()
    thread_id = lab.decide(lab.start(), work=False).thread_id
    previewed = preview(admin, "close", thread_id)
    assert "Drops the decision on" in previewed.text
    confirm(admin, previewed)
    lab.work()
    assert (Approval.objects.get().delivery, lab.log(thread_id)) == ("dropped", [])


def test_a_closed_thread_stays_closed(lab, admin, by_admin):
    lab.configure()
    thread_id = lab.start()
    confirm(admin, preview(admin, "close", thread_id))
    lab.elsewhere({"value": "again?"}, thread_id)
    lab.discover()
    assert (lab.thread(thread_id).status, lab.pending(thread_id)) == ("closed", [])
    for service in (threads.reject, threads.retry, threads.ask_again, threads.close):
        with pytest.raises(Conflict):
            service(thread_id, **by_admin)
    with pytest.raises(Conflict, match="takes no new turn"):
        lab.start(thread_id=thread_id, new_turn=True)


def test_an_outside_answer_is_listed_until_it_is_acknowledged(lab, admin):
    lab.configure()
    thread_id = lab.start()
    lab.elsewhere(Command(resume="yes"), thread_id)
    lab.discover()
    assert listed(admin, "?state=answered_elsewhere") == [thread_id]
    confirm(admin, preview(admin, "acknowledge", thread_id))
    assert listed(admin, "?state=answered_elsewhere") == []
    assert "thread.answered_elsewhere" in lab.events(thread_id)


def test_erasing_takes_an_ended_threads_data_off_its_page(lab, admin):
    lab.configure()
    ended, paused = lab.decide(lab.start({"customer": "cust_9"})).thread_id, lab.start()
    page = f"{THREADS}{ended}/change/"
    assert "cust_9" in admin.get(page).text
    done = confirm(admin, preview(admin, "erase", ended, paused))
    assert "Erased the personal data of 1 thread." in done.text
    assert "cust_9" not in admin.get(page).text
    assert last_event(lab, ended) == ("thread.erased", "admin", "Nobody answered.")


def test_no_action_approves_or_spoils_the_audit_log(lab, admin):
    lab.configure()
    lab.person("lead-1", groups=["leads"])
    for name in INTERVENTIONS:
        confirm(admin, preview(admin, name, lab.start()), by="1d", group="leads")
    lab.work()
    assert set(Approval.objects.values_list("status", flat=True)) == {
        "pending",
        "rejected",
        "withdrawn",
    }
    call_command("prune", "--older-than", "0s", "--yes")
    call_command("audit", "verify")


def test_only_an_admin_may_act(lab):
    lab.configure()
    with pytest.raises(Forbidden, match="admin role"):
        threads.reject(lab.start(), actor=lab.actor("reviewer"), reason="Late.")
    assert not Event.objects.filter(type="vote.cast").exists()
