from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from copy import deepcopy
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone

from approvals import rows
from approvals.channels.slack.votes import VoteTaker
from approvals.errors import Conflict
from approvals.models import Card, Message, User, Vote
from approvals.services import changes, decisions, erasure, threads
from tests.channels.conftest import CARDS, FINANCE, LARGE, REFUND, with_email
from tests.support.processes import eventually
from tests.support.slack import buttons, shown

WAITING = """
    SELECT count(*) FROM pg_locks WHERE NOT granted AND pid IN (
        SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database
        WHERE datname = current_database())"""


@pytest.fixture
def post_card(lab, courier, slack):
    lab.configure(lines=CARDS + FINANCE)

    def post(payload=REFUND):
        thread_id = lab.start(payload)
        courier.run()
        return thread_id, slack.messages[-1]

    return post


@pytest.fixture
def member(lab, slack):
    """Someone with an account on both sides. Returns Slack's id for them."""

    def add(name="reviewer", *roles, groups=(), **in_slack):
        with_email(lab, name, *roles, groups=groups)
        return slack.member(f"{name.upper()}@example.com", **in_slack)

    return add


@pytest.fixture
def approve(slack, interact, courier):
    def click(card, user):
        assert interact(slack.click(card, "Approve", user)).status_code == 200
        courier.run()

    return click


def test_a_click_is_stored_before_the_answer_and_then_resumes_the_graph(
    lab, post_card, member, slack, interact, courier
):
    thread_id, card = post_card()
    response = interact(slack.click(card, "Approve", member()))
    assert (response.status_code, response.content) == (200, b"")
    assert (slack.calls, Message.objects.filter(kind="click").count()) == (["chat.postMessage"], 1)
    courier.run()
    lab.work()
    assert lab.log(thread_id) == [{"approved": True, "note": "", "amount": 420}]
    assert list(Vote.objects.values_list("voter", "channel")) == [("reviewer", "slack")]
    assert (buttons(card), slack.whispers) == ([], [])


def test_reject_asks_for_a_note_first(lab, post_card, member, slack, interact, courier):
    (thread_id, card), user = post_card(), member()
    interact(slack.click(card, "Reject", user))
    (form,) = eventually(lambda: slack.views)
    courier.run()
    assert (Vote.objects.count(), slack.whispers) == (0, [])
    assert interact(slack.submit(form, "Paid twice\r\nalready ", user)).content == b""
    courier.run()
    lab.work()
    assert lab.log(thread_id) == [{"approved": False, "note": "Paid twice\nalready"}]
    assert "Rejected by reviewer\nPaid twice" in shown(card)


def test_a_form_that_slack_will_not_open_is_explained(post_card, member, slack, interact):
    slack.trigger_life = 0
    interact(slack.click(post_card()[1], "Reject", member()))
    assert "did not open the form" in shown(*eventually(lambda: slack.whispers))


def test_a_note_that_comes_too_late_is_handed_back_until_it_is_erased(
    lab, post_card, member, slack, interact, courier
):
    (thread_id, card), user = post_card(), member()
    interact(slack.click(card, "Reject", user))
    (form,) = eventually(lambda: slack.views)
    courier.run()
    lab.decide(thread_id, by="reviewer-2")
    interact(slack.submit(form, "The customer is known to us", user))
    courier.run()
    assert "already approved by reviewer-2" in shown(*slack.whispers)
    assert "The customer is known to us" in shown(*slack.whispers)
    assert "known to us" not in str(list(Message.objects.values()))
    interact(slack.submit({**form, "id": "V0"}, "The customer is known to us", user))
    erasure.erase(thread_id, actor=lab.actor("admin"), reason="They asked")
    assert "known to us" not in str(list(Message.objects.values()))


@pytest.mark.parametrize("flaw", [{"secret": "another"}, {"age": 360}, {"age": -3600}])
def test_a_wrong_or_old_signature_is_refused(post_card, member, slack, interact, flaw):
    assert interact(slack.click(post_card()[1], "Approve", member()), **flaw).status_code == 401
    assert not Message.objects.filter(kind="click").exists()


def test_without_a_signing_secret_the_address_does_not_exist(lab, interact):
    assert interact({}, secret="").status_code == 404


@pytest.mark.parametrize("payload", [None, [], {}, {"type": "block_actions", "actions": []}])
def test_a_signed_payload_of_another_shape_is_refused(slack, interact, payload):
    assert interact(payload).status_code == 400


def test_a_retry_decides_nothing_and_tells_nobody(post_card, member, slack, interact, courier):
    click = slack.click(post_card(LARGE)[1], "Approve", member("finance-1", groups=["finance"]))
    for _ in range(3):
        assert interact(click).status_code == 200
        courier.run()
    assert (Vote.objects.count(), slack.whispers) == (1, [])


def test_a_quorum_needs_two_people(lab, post_card, member, slack, approve):
    thread_id, card = post_card(LARGE)
    first = member("finance-1", groups=["finance"])
    approve(card, first)
    approve(card, first)
    assert lab.pending(thread_id)
    assert "already voted" in shown(*slack.whispers)
    approve(card, member("finance-2", groups=["finance"]))
    assert not lab.pending(thread_id)


def test_a_click_on_an_outdated_card_decides_nothing(lab, post_card, member, slack, approve):
    thread_id, card = post_card(LARGE)
    outdated, user = deepcopy(card), member("finance-2", groups=["finance"])
    lab.person("finance-1", groups=["finance"])
    lab.decide(thread_id, by="finance-1", edits={"amount": 9000})
    approve(outdated, user)
    assert Vote.objects.count() == 1
    assert "changed by finance-1 since you read it" in shown(*slack.whispers)
    approve(card, user)
    assert not lab.pending(thread_id)


def test_a_click_on_a_withdrawn_approval_decides_nothing(lab, post_card, member, slack, approve):
    thread_id, card = post_card()
    threads.close(thread_id, actor=lab.actor("admin"), reason="A mistake")
    approve(card, member())
    assert (Vote.objects.count(), "withdrawn" in shown(*slack.whispers)) == (0, True)


FINANCIER = {"groups": ["finance"]}


@pytest.mark.parametrize(
    ("who", "details", "why"),
    [
        (["reviewer"], {}, "not in a group that can vote"),
        (["manager"], FINANCIER, "needs the reviewer role"),
        (["requester", "requester", "reviewer"], FINANCIER, "You requested this run"),
        (["finance-1"], {**FINANCIER, "is_email_confirmed": False}, "no confirmed email"),
        (["finance-1"], {**FINANCIER, "profile": {}}, "no confirmed email"),
        (["finance-1"], {**FINANCIER, "team_id": "T0THER"}, "Only people in the workspace"),
        (["finance-1"], {**FINANCIER, "hidden": True}, "Only people in the workspace"),
        (["finance-1"], {**FINANCIER, "is_bot": True}, "Only people in the workspace"),
        (["finance-1"], {**FINANCIER, "profile": {"email": "a@example.org"}}, "No account"),
        (["finance-1"], {**FINANCIER, "profile": {"email": "fınance-1@example.com"}}, "No account"),
    ],
)
def test_an_unknown_or_ineligible_person_is_told_why_in_private(
    post_card, member, slack, approve, who, details, why
):
    user = member(*who, **details)
    _, card = post_card(LARGE)
    approve(card, user)
    (whisper,) = slack.whispers
    assert (whisper["user"], whisper["channel"]) == (user, card["channel"])
    assert why in shown(whisper)
    assert (Vote.objects.count(), len(slack.messages)) == (0, 1)


def test_an_ineligible_person_is_told_before_typing_a_note(
    post_card, member, slack, interact, courier
):
    interact(slack.click(post_card(LARGE)[1], "Reject", member()))
    eventually(lambda: slack.views)
    courier.run()
    assert "not in a group" in shown(*slack.whispers)


def test_a_leavers_votes_lapse_until_they_sign_in(post_card, member, slack, approve):
    user = member()
    User.objects.update(identity=F("username"), last_login=timezone.now() - timedelta(days=15))
    _, card = post_card()
    approve(card, user)
    assert (Vote.objects.count(), "Sign in" in shown(*slack.whispers)) == (0, True)
    User.objects.update(last_login=timezone.now())
    approve(card, user)
    assert Vote.objects.count() == 1


def test_a_click_outlasts_an_outage(lab, post_card, member, slack, approve, courier):
    thread_id, card = post_card()
    slack.outages["users.info"] = [503]
    approve(card, member())
    assert lab.pending(thread_id)
    courier.run(after=4)
    assert not lab.pending(thread_id)


def test_a_card_that_was_never_noted_down_follows_once_clicked(post_card, member, approve):
    _, card = post_card()
    Card.objects.all().delete()
    approve(card, member())
    assert not buttons(card)


def test_a_click_that_races_the_page_leaves_one_decision(lab, post_card, member, slack, interact):
    (thread_id, card), user = post_card(), member()
    approval, rival = lab.approval(thread_id), lab.actor("reviewer-2")
    interact(slack.click(card, "Approve", user))

    def apart(work):
        with closing(connection), suppress(Conflict):
            work()

    with ThreadPoolExecutor(2) as pool:
        with changes.of_thread(thread_id):  # Both have read it as pending when this lets go.
            page = partial(decisions.decide, approval.id, actor=rival, action="reject")
            racers = [pool.submit(apart, work) for work in (VoteTaker().step, page)]
            eventually(lambda: rows.query(WAITING) == [(2,)])
        for racer in racers:
            racer.result()
    lab.work()
    vote = Vote.objects.get()
    assert [reply["approved"] for reply in lab.log(thread_id)] == [vote.channel == "slack"]
    assert Message.objects.filter(kind="private reply").exists() == (vote.channel == "web")
