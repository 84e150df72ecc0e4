import json
from decimal import Decimal

import pytest
from django.test import Client
from langgraph.types import interrupt

from approvals.services import threads
from tests.graphs.agents import agent, saying
from tests.pages.conftest import Page
from tests.support.lab import REFUND_REPLIES, YES_OR_NO, ask, in_turn, side_by_side

REFUND = {"action": "refund", "customer": "cust_9", "amount": Decimal("1420.00")}
QUORUM = '[[graphs.main.rules]]\nwhen = { amount__gte = 1000 }\ngroup = "finance"\napprovals = 2\n'


@pytest.fixture
def refund(lab):
    lab.configure(lines=f'result = ["log"]\n{REFUND_REPLIES}')
    return lab.ask_about(REFUND)


def test_the_page_follows_a_decision_until_the_graph_rests(lab, visit, refund):
    reviewer = visit()
    assert reviewer.get(refund).asked == "Refund 1,420.00 to cust_9"
    queued = reviewer.press(refund, "approve", {"note": "Fine"})
    assert "Queued for the graph" in queued.text
    assert "data-quick" in queued.html
    lab.work()
    done = reviewer.get(f"{refund.get_absolute_url()}standing/", htmx=True)
    assert "The graph finished" in done.text
    assert "<td><bdi" in done.html  # The state's `log`, which the config lists as the result.
    assert "data-quick" not in done.html
    assert lab.log(refund.thread_id) == [
        {"approved": True, "note": "Fine", "amount": Decimal("1420.00")}
    ]


def test_an_edit_keeps_its_type_and_shows_before_and_after(lab, visit, refund):
    page = visit().press(refund, "approve", {"edit.amount": " 1.200,50 "})
    lab.work()
    assert lab.log(refund.thread_id)[0]["amount"] == Decimal("1200.50")
    assert "Amount 1420.00 → 1200.50" in page.text


@pytest.mark.parametrize(
    "amount", [Decimal("1.500"), " padded ", "\nfirst\r\nsecond\rthird", [1.5, {"a": "\u202e"}]]
)
def test_a_field_that_was_left_alone_is_not_an_edit(lab, visit, amount):
    lab.configure(lines=REFUND_REPLIES)
    approval = lab.ask_about({"amount": amount})
    seen = visit().get(approval)
    seen.form["edit.amount"] = seen.form["edit.amount"].replace("\r\r", "\r")
    visit().press(approval, "approve", seen=seen)
    approval.refresh_from_db()
    assert (approval.status, approval.edits) == ("approved", {})


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"edit.amount": "1,500", "note": "Half typed"}, "could mean two numbers"),
        ({"edit.amount": "15", "note": "a\0b"}, "NUL"),
    ],
)
def test_a_refusal_gives_back_what_was_typed(visit, refund, typed, cause):
    page = visit().press(refund, "approve", typed)
    assert (page.status, cause in page.text) == (422, True)
    assert typed.items() <= page.form.items()
    refund.refresh_from_db()
    assert refund.vote_count == 0


def test_the_second_to_decide_is_told_who_was_first_and_keeps_the_note(lab, visit, refund):
    late = visit("reviewer-2")
    seen = late.get(refund)
    lab.decide(refund, "reject")
    page = late.press(refund, "approve", {"note": "Mine"}, seen=seen)
    assert (page.status, page.actions, page.form["note"]) == (409, [], "Mine")
    assert "already rejected by reviewer" in page.text


def test_an_edit_voids_votes_and_is_not_undone_by_a_stale_form(lab, visit):
    lab.configure(lines=REFUND_REPLIES + QUORUM)
    refund = lab.ask_about(REFUND)
    first, second, third = (visit(f"finance-{n}", groups=["finance"]) for n in (1, 2, 3))
    stale = third.get(refund)
    assert "Amount is 1,000 or more: 1 of 2 from finance" in first.press(refund, "approve").text
    assert "Voided" in second.press(refund, "approve", {"edit.amount": "900"}).text
    conflict = third.press(refund, "approve", seen=stale)
    assert (conflict.status, conflict.form["edit.amount"]) == (409, "900")
    assert "2 of 2 from finance" in third.press(refund, "approve", seen=conflict).text


def test_a_breakpoint_is_continued_or_closed(lab, visit):
    lab.configure(in_turn(ask, interrupt_before=["ask"]))
    approval = lab.approval(lab.start())
    assert "Continue A Close the thread R" in visit().get(approval).text
    assert "The thread is closed" in visit().press(approval, "reject").text


def test_a_call_is_shown_with_its_batch_and_its_conversation(lab, visit):
    lab.configure()
    allowed = {"allow_accept": True}
    calls = [{"action_request": {"action": n, "args": {}}, "config": allowed} for n in ("a", "pay")]
    first, _ = lab.pending(lab.start(calls))
    first.interrupt.conversation = [{"role": "human", "content": "Please refund me"}]
    first.interrupt.save()
    page = visit().get(first)
    assert page.actions == ["approve"]
    assert "Please refund me" in page.text
    assert "once the rest of its batch is decided. Pay" in visit().press(first, "approve").text


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_conversation_withholds_the_calls_that_are_for_other_reviewers(lab, visit, mode):
    rule = '[[graphs.main.rules]]\nwhen = { amount__gte = 1000 }\ngroup = "finance"\n'
    lab.configure(agent([], mode), lines=rule)
    calls = lab.pending(lab.start(given=saying("5 98_765")))
    small = min(calls, key=lambda call: call.amount)

    def seen_by(visitor):
        in_full = visitor.client.get(f"{small.get_absolute_url()}full/").getvalue().decode()
        return ["98765" in text for text in (visitor.get(small).text, in_full)]

    assert seen_by(visit()) == [False, False]
    assert seen_by(visit("finance-1", groups=["finance"])) == [True, True]
    assert "Calls transferAmount5" in visit().get(small).text


def test_a_hazard_is_stated_and_offers_no_button(lab, visit):
    lab.configure()
    deep = {}
    for _ in range(70):
        deep = {"a": deep}
    page = visit().get(lab.ask_about(deep))
    assert "No answer can be sent. The payload cannot be shown." in page.text
    assert page.actions == []


def test_all_of_a_huge_payload_can_be_read(lab, visit):
    lab.configure()
    approval = lab.ask_about({"rows": [*range(50_000), "the\u202elast"]})
    page = visit().get(approval)
    assert "too large to show in full" in page.text
    assert len(page.html) < 300_000
    whole = visit().client.get(f"{approval.get_absolute_url()}full/").getvalue().decode()
    assert "\u202e" not in whole
    assert json.loads(whole)["fields"]["rows"][-1] == "the\u202elast"


def test_nothing_of_another_groups_approval_shows(lab, visit):
    def secret(state):
        return {"log": [interrupt({"question": "Classified?"})]}

    rule = '[[graphs.main.rules]]\nnode = "secret"\ngroup = "security"\n'
    lab.configure(side_by_side(ask, secret), YES_OR_NO + rule)
    thread_id = lab.start()
    open_one, hidden = sorted(lab.pending(thread_id), key=lambda one: one.node)
    lab.person("guard", groups=["security"])
    lab.decide(hidden, by="guard", note="Classified note")
    for where in (open_one, f"/thread/?id={thread_id}", "/inbox/?view=ended"):
        assert "Classified" in visit("manager").get(where).text
        assert not {"Classified?", "guard", "guard,"} & set(visit().get(where).text.split())
    for part in ("", "standing/", "receipt/", "full/"):
        assert visit().get(hidden.get_absolute_url() + part).status == 404


def test_a_requester_reads_their_own_approval_but_cannot_decide_it(lab, visit):
    both = visit("requester", "requester", "reviewer")
    lab.configure()
    approval = lab.approval(lab.start())
    assert both.get(approval).actions == []
    assert both.press(approval, "approve").status == 403


def test_a_dropped_decision_is_told_in_the_inbox_until_dismissed(lab, visit, refund):
    reviewer = visit()
    reviewer.press(refund, "approve")
    threads.close(refund.thread_id, actor=lab.actor("admin"), reason="A duplicate")
    assert "The decision was dropped" in reviewer.get(refund).text
    told = "Your decision was dropped: Refund 1,420.00 to cust_9. Closed by admin: A duplicate"
    assert told in reviewer.get("/inbox/").text
    assert told not in visit("reviewer-2").get("/inbox/").text
    assert told not in reviewer.post(f"{refund.get_absolute_url()}dismiss/").text


def test_a_failed_decision_is_told_with_its_cause(lab, visit):
    def fragile(state):
        interrupt("ok?")
        raise ValueError("the bank is shut")

    lab.configure(in_turn(fragile))
    approval = lab.decide(lab.start())
    assert "the bank is shut" in visit().get(approval).text
    assert "Your decision failed" in visit().get("/inbox/").text


def test_a_later_nodes_failure_is_told_to_whoever_decided_last(lab, visit):
    def confirm(state):
        interrupt("Sure?")

    def pay(state):
        raise ValueError("the bank is shut")

    lab.configure(in_turn(ask, confirm, pay))
    thread_id = lab.start()
    lab.decide(thread_id, by="reviewer-2")
    last = lab.decide(thread_id)
    assert last.delivery == "delivered"
    told = visit().get("/inbox/").text
    assert "The graph failed after your decision: Sure?" in told
    assert "the bank is shut" in told
    assert "failed" not in visit("reviewer-2").get("/inbox/").text
    assert "failed" not in visit().post(f"{last.get_absolute_url()}dismiss/").text


def test_a_form_sent_after_signing_out_gives_back_what_was_typed(visit, refund):
    reviewer = visit()
    seen = reviewer.get(refund)
    reviewer.client.logout()
    page = reviewer.press(
        refund, "approve", {"note": "<b>Photo seen", "edit.amount": "7"}, seen=seen
    )
    assert (page.status, page.form["note"], page.form["edit.amount"]) == (401, "<b>Photo seen", "7")
    assert f"/accounts/login/?next={refund.get_absolute_url()}" in page.html
    assert "cust_9" not in page.html
    assert reviewer.press(refund, "approve", {"note": "Hi"}, seen=seen).form == {"note": "Hi"}


@pytest.mark.parametrize(("sender", "kept"), [("same-origin", {"note": "Hi"}), ("cross-site", {})])
def test_an_expired_form_gives_back_our_own_pages_text_but_no_password(db, sender, kept):
    sent = {"note": "Hi", "password": "secret"}
    client = Client(enforce_csrf_checks=True, headers={"Sec-Fetch-Site": sender})
    page = Page(client.post("/start/", sent))
    assert (page.status, page.form) == (403, kept)


def test_a_conflict_gives_its_time_in_the_readers_zone(lab, visit, refund):
    reviewer = visit()
    reviewer.client.cookies["reviewdash_zone"] = "Asia/Tokyo"
    seen = reviewer.get(refund)
    lab.decide(refund, "reject", by="reviewer-2")
    assert "UTC" not in reviewer.press(refund, "approve", seen=seen).text


@pytest.mark.parametrize(("zone", "named"), [("Asia/Tokyo", " JST<"), ("../etc", " UTC<")])
def test_times_name_the_readers_zone(visit, refund, zone, named):
    reviewer = visit()
    reviewer.client.cookies["reviewdash_zone"] = zone
    assert named in reviewer.get(refund).html
