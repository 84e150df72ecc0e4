from datetime import timedelta

from django.utils import timezone

from approvals.channels.slack import cards
from approvals.models import Approval, Message
from approvals.services import deadlines, threads
from tests.channels.conftest import CARDS, FINANCE, LARGE, REFUND, webhook, with_email
from tests.support import mail
from tests.support.lab import ask, in_turn
from tests.support.slack import shown

ESCALATING = 'deadline = "7d"\non_deadline = "escalate"\nescalate_to = "leads"\n'


def pause_beforehand(lab, *payloads):
    for payload in payloads:
        lab.elsewhere({"value": payload}, graph=in_turn(ask))


def test_a_backlog_is_one_summary_on_each_channel(lab, courier, mailbox, slack, receiver):
    pause_beforehand(lab, *[REFUND] * 7, *[LARGE] * 3)
    with_email(lab, "reviewer")
    with_email(lab, "finance-1", groups=["finance"])
    rule = FINANCE + 'slack_channel = "#finance"'
    lab.configure(lines=CARDS + ESCALATING + rule, more=webhook(receiver))
    lab.discover()
    courier.run(after=11)
    courier.run()
    assert mailbox.subjects("reviewer") == ["7 approvals are waiting in main"]
    assert mailbox.subjects("finance-1") == ["10 approvals are waiting in main"]
    assert sorted(shown(message)[:11] for message in slack.messages) == [
        "3 approvals",
        "7 approvals",
    ]
    assert receiver.types == ["backlog.discovered"]
    assert receiver.bodies[0]["data"]["graphs"] == {"main": 10}

    Approval.objects.update(deadline=timezone.now())
    assert deadlines.enforce() == 10
    courier.run(after=timedelta(days=7).total_seconds())
    assert (len(mailbox.messages), len(slack.messages), len(receiver.ids)) == (2, 2, 1)


def test_a_backlog_that_is_still_being_found_waits_for_its_end(lab, courier, receiver):
    pause_beforehand(lab, *[REFUND] * 4)
    lab.configure(lines=CARDS, more=webhook(receiver))
    lab.discover()
    courier.skip(60)
    latest = Message.objects.filter(lane__startswith="webhook").latest("id")
    latest.due_at = timezone.now()
    latest.save()
    lab.start(REFUND)
    courier.run()
    assert receiver.types == ["approval.created"]
    courier.run(after=11)
    assert receiver.bodies[-1]["data"]["count"] == 4


def test_many_new_approvals_and_a_bulk_action_flood_nobody(
    lab, courier, mailbox, slack, monkeypatch
):
    monkeypatch.setattr(cards, "FLOOD", 10)
    lab.configure(lines=CARDS)
    with_email(lab, "reviewer")
    with_email(lab, "requester")
    thread_ids = [lab.start(REFUND) for _ in range(23)]
    courier.run(after=11)
    (letter,) = mailbox.messages
    assert letter["Subject"] == "23 approvals need you"
    assert "See 3 more" in mail.text(letter)
    for thread_id in thread_ids:
        threads.reject(thread_id, actor=lab.actor("admin"), reason="Stale")
    courier.run(after=11)
    assert mailbox.subjects("requester") == ["23 of your requests have an outcome"]
    assert slack.calls == ["chat.postMessage"]
    assert shown(slack.messages[0]).startswith("23 approvals are waiting in main")


def test_a_steady_stream_slows_to_a_letter_a_minute(lab, courier, mailbox):
    lab.configure()
    with_email(lab, "reviewer")
    for _ in range(8):
        lab.start()
        courier.run(after=4)
    courier.run(after=60)
    assert mailbox.subjects("reviewer") == ["Approval needed: ok?"] * 5 + ["3 approvals need you"]
