from decimal import Decimal

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals import config, markup
from approvals.channels.slack import api, blocks
from approvals.errors import ConfigError
from approvals.models import Approval, Message
from approvals.services import deadlines, erasure, outbox, threads
from tests.channels.conftest import CARDS, FINANCE, LARGE, REFUND
from tests.support import slack_limits
from tests.support.lab import REFUND_REPLIES
from tests.support.slack import CHANNELS, buttons, shown


@pytest.fixture
def card_for(lab, courier, slack):
    def post(payload, lines=CARDS):
        lab.configure(lines=lines)
        approval = lab.ask_about(payload)
        courier.run()
        assert slack.errors == []
        return approval, slack.messages[-1]

    return post


def test_a_card_has_the_fields_both_buttons_and_a_link(card_for):
    payload = {**REFUND, "amount": Decimal("420.00"), "card": "4111 1111", "items": [{"sku": "a"}]}
    approval, card = card_for(payload, CARDS + 'mask = ["card"]')
    assert card["channel"] == CHANNELS["#refunds"]
    assert shown(card).startswith("Refund 420.00 to cust_9\n")
    assert 'Amount\n420.00\nCustomer\ncust_9\nCard\n••••••\nItems\n[{"sku": "a"}]' in shown(card)
    assert [button["text"]["text"] for button in buttons(card)] == ["Approve", "Reject"]
    assert f"<http://127.0.0.1:8000/approvals/{approval.id}/|" in shown(card)


def test_there_is_no_default_channel(lab, courier, slack):
    lab.configure(lines=REFUND_REPLIES + FINANCE + 'slack_channel = "#finance"')
    lab.decide(lab.start(REFUND))
    courier.run()
    assert slack.calls == []


def test_a_rule_takes_its_approvals_out_of_the_graphs_channel(card_for, slack):
    _, card = card_for(LARGE, CARDS + FINANCE + 'slack_channel = " Finance"')
    assert (len(slack.messages), card["channel"]) == (1, CHANNELS["#finance"])


def test_an_edit_into_a_rule_brings_that_rules_channel_one_card(lab, card_for, courier, slack):
    approval, _ = card_for(REFUND, CARDS + FINANCE + 'slack_channel = "#finance"')
    lab.person("finance-1", groups=["finance"])
    lab.decide(approval, edits={"amount": 2000})
    lab.decide(approval, by="finance-1", version=2)
    courier.run()
    assert [card["channel"] for card in slack.messages] == list(CHANNELS.values())[:2]
    assert "Amount (edited)\n2000" in shown(slack.messages[1])


@pytest.mark.parametrize("amount", [2000, 777])
def test_the_channel_that_an_edit_leaves_learns_nothing_more(lab, card_for, courier, slack, amount):
    approval, left = card_for(REFUND, CARDS + FINANCE + 'slack_channel = "#finance"')
    for name in ("finance-1", "finance-2"):
        lab.person(name, groups=["finance"])
    lab.decide(approval, edits={"amount": 3000})
    lab.decide(approval, by="finance-1", version=2, edits={"amount": amount})
    courier.run()
    moved = shown(left)
    assert moved.startswith("This approval is no longer shown in this channel.")
    assert not buttons(left)
    lab.decide(approval, by="finance-2", version=3, note="For finance only")
    courier.run()
    assert (shown(left), slack.errors) == (moved, [])
    assert "For finance only" in shown(slack.messages[1])


def test_a_card_that_an_edit_overtakes_goes_only_to_the_rules_channel(lab, courier, slack):
    lab.configure(lines=CARDS + FINANCE + 'slack_channel = "#finance"')
    lab.decide(lab.start(REFUND), edits={"amount": 2000})
    courier.run()
    assert [card["channel"] for card in slack.messages] == [CHANNELS["#finance"]]


def test_the_card_follows_votes_cast_elsewhere_and_loses_its_buttons(lab, card_for, courier):
    approval, card = card_for(LARGE, CARDS + FINANCE)
    for name in ("finance-1", "finance-2"):
        lab.person(name, groups=["finance"])
    lab.decide(approval, by="finance-1")
    courier.run()
    assert "1 of 2 from finance · So far: finance-1" in shown(card)
    assert buttons(card)
    lab.decide(approval, by="finance-2")
    courier.run()
    assert "Approved by finance-1, finance-2" in shown(card)
    assert not buttons(card)


def test_the_card_follows_a_deadline(card_for, courier):
    _, card = card_for(REFUND, CARDS + 'deadline = "7d"\non_deadline = "reject"')
    Approval.objects.update(deadline=timezone.now())
    deadlines.enforce()
    courier.run()
    assert "Rejected by system\nAuto-rejected after 7 days" in shown(card)
    assert not buttons(card)


def test_the_card_follows_a_withdrawal_and_an_erasure(lab, card_for, courier):
    approval, card = card_for(REFUND)
    threads.close(approval.thread_id, actor=lab.actor("admin"), reason="cust_9 left")
    courier.run()
    assert ("Withdrawn" in shown(card), buttons(card)) == (True, [])
    erasure.erase(approval.thread_id, actor=lab.actor("admin"), reason="They asked")
    courier.run()
    assert "cust_9" not in str(card)


def test_a_decision_made_while_the_card_is_being_posted_reaches_it(
    lab, courier, slack, monkeypatch
):
    lab.configure(lines=CARDS)
    thread_id, rest = lab.start(REFUND), outbox.rest

    def decide_meanwhile(*arguments):
        monkeypatch.setattr(outbox, "rest", rest)
        lab.decide(thread_id)
        Message.objects.filter(kind="card update").delete()  # As if they had found no card.

    monkeypatch.setattr(outbox, "rest", decide_meanwhile)
    courier.run()
    assert "Approved by reviewer" in shown(*slack.messages)


def test_a_card_that_someone_deleted_is_no_failure(lab, card_for, courier, slack):
    approval, _ = card_for(REFUND)
    slack.messages.clear()
    lab.decide(approval)
    courier.run()
    assert slack.errors == ["message_not_found"]
    assert not Message.objects.exclude(status="sent").exists()


@pytest.mark.parametrize(
    "more",
    [
        {"reason": "x" * 1_000_000},
        {"reason": "<" * 600},
        {"k" * 3000: 1},
        {f"field_{number}": number for number in range(30)},
        {f"field_{number}": "é" * 900 for number in range(10)},
    ],
)
def test_a_card_that_cannot_show_everything_offers_only_the_link(card_for, more):
    _, card = card_for({**REFUND, **more})
    assert not buttons(card)
    assert "to see all of it and decide" in shown(card)


def test_only_the_actions_on_offer_have_buttons(card_for):
    _, card = card_for(REFUND, 'slack_channel = "#refunds"\napprove = true')
    assert [button["action_id"] for button in buttons(card)] == ["approve"]


def test_a_payload_mentions_nobody_and_forges_no_link(lab, card_for, courier):
    attack = "<!channel> @here <@U1> <https://example.org|Open in reviewdash> *bold*"
    approval, card = card_for({"title": attack, attack: attack, "amount": 1})
    ours = [f"<http://127.0.0.1:8000/approvals/{approval.id}/|Open in reviewdash>"]
    assert (slack_limits.live_markup(card), attack in shown(card)) == (ours, True)
    lab.decide(approval, "reject", note=attack)
    courier.run()
    assert slack_limits.live_markup(card) == ours


TEXTS = st.builds(
    lambda part, n: part * n, st.text("a <&\n😀\0\u202e", max_size=4), st.integers(0, 700)
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(TEXTS, TEXTS, max_size=12), TEXTS)
def test_any_card_is_within_slacks_limits_and_has_buttons_only_if_whole(fields, title):
    approval = Approval(fields=fields, title=title, thread_id=title, actions=["approve"])
    card = blocks.card(approval)
    slack_limits.check_message(card)
    slack_limits.check_message(blocks.refusal("No.", title, "/"))
    slack_limits.check_view(blocks.note_form(title, {}))
    if buttons(card):
        assert all(markup.spelled(text) in shown(card) for text in fields.values() if text.strip())


def test_the_longest_note_can_be_handed_back():
    slack_limits.check_message(blocks.refusal("No.", "&" * blocks.LONGEST_NOTE, "/"))


def test_cards_are_posted_no_faster_than_slack_allows(lab, courier, slack):
    lab.configure(lines=CARDS)
    for _ in range(5):
        lab.start(REFUND)
    courier.run()
    assert (len(slack.messages), slack.errors) == (5, [])


def test_a_rate_limit_rests_the_channel_and_costs_no_attempt(lab, courier, slack):
    lab.configure(lines=CARDS)
    slack.outages["chat.postMessage"] = [429]
    lab.start(REFUND)
    lab.start(REFUND)
    courier.run()
    courier.run(after=10)
    assert (len(slack.calls), {message.attempts for message in Message.objects.all()}) == (1, {0})
    courier.run(after=20)
    assert len(slack.messages) == 2


def test_a_channel_that_lacks_the_app_says_so_and_holds_up_no_other(lab, courier, slack):
    lab.configure(lines=CARDS + FINANCE + 'slack_channel = "#uninvited"')
    lab.start(LARGE)
    lab.start(REFUND)
    courier.run()
    error = Message.objects.get(status="retrying").error
    assert error == "Slack answered not_in_channel. Invite the app to the channel."
    assert len(slack.messages) == 1


def test_the_stand_in_refuses_what_slack_would(slack):
    too_long = [{"type": "header", "text": {"type": "plain_text", "text": "x" * 151}}]
    with pytest.raises(api.Refused, match="invalid_blocks"), api.calling() as web:
        web.chat_postMessage(channel="#refunds", text="x", blocks=too_long)
    with pytest.raises(api.Refused, match="channel_not_found"), api.calling() as web:
        web.chat_update(channel="#refunds", ts="1", text="x")


def test_a_channel_name_with_a_space_is_refused():
    with pytest.raises(ConfigError, match="is no Slack channel"):
        config.parse('[graphs.a]\npath = "a.py:graph"\nslack_channel = "my team"')
