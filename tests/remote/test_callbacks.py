"""How a decision reaches the program of a callback graph."""

from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import masks
from approvals.errors import Conflict, Invalid
from approvals.models import Content, Interrupt, Thread
from approvals.runtime import contact
from approvals.services import changes, progress, threads
from tests.remote.conftest import CAMEL_CASE, fates, problem, try_again
from tests.support.lab import REFUND_REPLIES, YES_OR_NO
from tests.support.processes import free_port

DELIVERED, QUEUED, PENDING = ("approved", "delivered"), ("approved", "queued"), ("pending", None)


def test_a_decision_arrives_signed_as_a_resume_map(lab, program):
    program.configure(REFUND_REPLIES)
    program.report({"amount": "42.00"})
    approval = lab.decide("t", note="Fine", edits={"amount": "40.00"})

    resume = {"i": {"approved": True, "note": "Fine", "amount": "40.00"}}
    assert program.bodies == [
        {
            "type": "thread.resume",
            "timestamp": approval.decided_at.isoformat(),
            "data": {"graph": "main", "thread_id": "t", "resume": resume},
        }
    ]
    assert (approval.delivery, lab.thread("t").status) == ("delivered", "finished")
    assert lab.events("t")[-2:] == ["decision.delivered", "thread.finished"]


def test_parallel_questions_are_delivered_one_by_one(lab, program):
    program.report(key="i")
    program.report(key="j")
    first, second = lab.pending("t")
    lab.decide(second, "reject")
    assert lab.thread("t").status == "paused"
    lab.decide(first)
    assert (program.resumes, len(set(program.ids))) == ([{"j": "no"}, {"i": "yes"}], 2)


def test_a_camel_case_batch_is_answered_in_camel_case(lab, program):
    assert len(program.report(CAMEL_CASE).json()["items"]) == 2
    first, second = lab.pending("t")
    lab.decide(first, "reject", note="No")
    lab.decide(second, edits={"amount": 3})
    edit = {"type": "edit", "editedAction": {"name": "refund", "args": {"amount": 3}}}
    assert program.resumes == [{"i": {"decisions": [{"type": "reject", "message": "No"}, edit]}}]


@pytest.mark.parametrize("status", [409, 410])
def test_a_refused_decision_is_dropped(lab, program, status):
    program.report()
    program.turns = [status]
    assert lab.decide("t").delivery == "dropped"
    assert (lab.thread("t").status, lab.thread("t").due_at) == ("finished", None)


def test_anything_else_is_retried_under_the_same_id_until_it_is_acknowledged(lab, program):
    program.report()
    program.turns = [500, 302, 404, 401, None, 504, 429]
    lab.decide("t")
    assert problem() == Interrupt.objects.get().reason == "The receiver answered 500."
    while program.turns:
        assert (fates(lab), lab.thread("t").status) == ([QUEUED], "running")
        try_again(lab)
    try_again(lab)
    assert (fates(lab), problem(), Interrupt.objects.get().reason) == ([DELIVERED], "", "")
    assert (program.ids, program.bodies) == (program.ids[:1] * 8, program.bodies[:1] * 8)


@pytest.mark.parametrize(("waited", "wait"), [(0, 1), (160, 20), (10**6, 60)])
def test_retries_slow_down_to_one_a_minute(lab, program, waited, wait):
    program.report()
    program.turns = [500]
    lab.decide("t", work=False)
    Thread.objects.update(changed_at=timezone.now() - timedelta(seconds=waited))
    before = timezone.now()
    lab.work()
    slack = (timezone.now() - before) * 2
    assert timedelta() <= lab.thread("t").due_at - before - timedelta(seconds=wait) <= slack


def test_a_failing_receiver_is_not_called_once_for_each_thread(lab, program, monkeypatch):
    for number in range(12):
        program.report(thread_id=f"t{number}")
        lab.decide(f"t{number}", work=False)
    program.turns = [503] * contact.TOLERANCE
    with monkeypatch.context() as patch:
        patch.setattr(contact, "LONGEST_PAUSE", 8)
        patch.setattr(contact, "monotonic", lambda: 0)
        lab.work()
    assert len(program.bodies) == contact.TOLERANCE
    try_again(lab)
    assert set(Thread.objects.values_list("status", flat=True)) == {"finished"}


def test_a_worker_that_died_while_sending_needs_no_admin(lab, program):
    program.report()
    lab.decide("t", work=False)
    runtime, thread = lab.runtimes["main"], lab.thread("t")
    _, step = progress.advance(changes.read("t"), seen := runtime.look(thread), may_run=True)
    runtime.perform(thread, step, seen)
    lab.work()
    assert (fates(lab), program.ids) == ([DELIVERED], program.ids[:1] * 2)


def test_without_its_secret_a_graph_takes_reports_and_its_decisions_wait(lab, program, monkeypatch):
    monkeypatch.delenv("SHOP_SECRET")
    program.configure()
    program.report()
    assert (lab.decide("t").delivery, "SHOP_SECRET is not set" in problem()) == ("queued", True)


# A report that meets its own decision


def test_the_same_question_after_the_acknowledgement_is_a_new_one(lab, program):
    for action in ("approve", "reject"):
        assert program.report().status_code == 201
        lab.decide("t", action)
    assert (program.resumes, len(set(program.ids))) == ([{"i": "yes"}, {"i": "no"}], 2)


@pytest.mark.parametrize("trouble", ["not yet sent", "an error", "no connection"])
def test_a_repeat_is_only_that_while_the_decision_surely_has_not_arrived(lab, program, trouble):
    program.report()
    url, program.turns = program.url, [503] if trouble == "an error" else []
    if trouble == "no connection":
        program.url = f"http://127.0.0.1:{free_port()}"
        program.configure()
    lab.decide("t", work=trouble != "not yet sent")

    assert program.report().status_code == 200

    program.url = url
    program.configure()
    try_again(lab)
    assert fates(lab) == [DELIVERED]


@pytest.mark.parametrize("second", ["ok?", "really?"])
@pytest.mark.parametrize("status", [200, 500, None])
def test_a_second_question_asked_while_handling_the_first_gets_its_own_decision(
    lab, program, second, status
):
    program.report("ok?")
    program.turns = [lambda: program.report(second) and status]
    lab.decide("t")
    try_again(lab)
    assert (fates(lab), lab.thread("t").status) == ([DELIVERED, PENDING], "paused")
    assert lab.approval("t").fields == second

    lab.decide("t", "reject")

    *earlier, last = program.ids
    assert (len(set(earlier)), last in earlier, program.resumes[-1]) == (1, False, {"i": "no"})
    assert len(earlier) == (2 if second == "ok?" and status != 200 else 1)


def test_a_question_asked_after_an_attempt_that_got_no_answer_is_not_lost(lab, program):
    program.report()
    program.turns = [None, 503]
    lab.decide("t")
    try_again(lab)
    assert program.report().status_code == 200
    try_again(lab)
    assert fates(lab) == [DELIVERED, PENDING]


def test_with_a_unique_id_a_repeat_is_a_repeat_whenever_it_comes(lab, program):
    program.report(unique_id=True)
    program.turns = [lambda: program.report(unique_id=True).status_code]
    lab.decide("t")
    assert program.report(unique_id=True).status_code == 200
    assert (fates(lab), lab.thread("t").status) == ([DELIVERED], "finished")


def test_a_decision_refused_for_a_changed_question_is_recorded_as_dropped(lab, program):
    program.report("ok?")
    program.turns = [lambda: program.report("really?") and 409]
    lab.decide("t")
    assert fates(lab) == [("approved", "dropped"), PENDING]


def test_a_report_between_a_workers_look_and_its_write_is_kept(lab, program):
    program.report(key="i")
    before = changes.read("t")
    seen = lab.runtimes["main"].look(before.thread)
    program.report(key="j")
    program.withdraw("i")
    progress.advance(before, seen, may_run=True)
    assert lab.approval("t").interrupt.key == "j"


# Masks

MASK = 'mask = ["card"]\n'
CARD = {"amount": 1, "card": "4111 1111", "memo": "Pay 4111 1111"}


def test_a_masked_value_is_never_stored_yet_tells_questions_apart(lab, program):
    program.configure(MASK + YES_OR_NO)
    assert [program.report(CARD).status_code for _ in range(2)] == [201, 200]
    assert program.report(CARD | {"card": "5500 0000", "memo": "Pay 5500 0000"}).status_code == 201
    lab.decide("t")
    stored = [*Content.objects.values_list("body"), *Interrupt.objects.values_list("payload")]
    assert "4111 1111" not in str(stored)
    assert program.resumes == [{"i": "yes"}]


@pytest.mark.parametrize("field", ["card", "memo"])
def test_a_reply_that_repeats_a_masked_value_is_not_offered(lab, program, field):
    program.configure(f'{MASK}approve = "$payload.{field}"\nreject = "$note"')
    program.report(CARD)
    assert "To approve, the reply would have to repeat a masked" in lab.approval("t").description
    with pytest.raises(Invalid, match="not offered"):
        lab.decide("t")
    lab.decide("t", "reject", note=f"Not to {masks.MASKED}")
    assert program.resumes == [{"i": f"Not to {masks.MASKED}"}]


def test_a_tool_call_with_a_masked_argument_can_be_approved_but_not_edited(lab, program):
    program.configure(MASK)
    items = program.report(CAMEL_CASE).json()["items"]
    assert [one["editable"] for one in items] == [[], ["amount"]]
    for approval in lab.pending("t"):
        lab.decide(approval)
    assert program.resumes == [{"i": {"decisions": [{"type": "approve"}] * 2}}]
    assert "approval.revised" not in lab.events("t")


def test_a_mask_on_what_says_which_tool_is_meant_is_refused(program):
    program.configure('mask = ["actionName"]')
    assert "mask hides" in program.report(CAMEL_CASE).json()["detail"]
    program.configure('mask = ["name"]')  # A person's, which leaves a tool's alone.
    assert [one["tool"] for one in program.report(CAMEL_CASE).json()["items"]] == ["refund"] * 2


def test_a_config_that_comes_to_need_a_masked_value_sends_nothing(lab, program):
    program.configure(MASK + YES_OR_NO)
    program.report(CARD)
    lab.decide("t", work=False)
    program.configure('approve = "$payload.card"')
    lab.work()
    assert (program.bodies, fates(lab)) == ([], [("approved", "failed")])
    assert "masked value" in lab.thread("t").error
    with pytest.raises(Conflict, match="Only the program"):
        threads.ask_again("t", actor=lab.actor("admin"), reason="Try")

    program.configure(MASK + YES_OR_NO)
    threads.retry("t", actor=lab.actor("admin"), reason="Config mended")
    lab.work()
    assert (program.resumes, fates(lab)) == ([{"i": "yes"}], [DELIVERED])
