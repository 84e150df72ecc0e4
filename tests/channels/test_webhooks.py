from datetime import datetime

import pytest

from approvals import config
from approvals.channels import senders, webhooks
from approvals.errors import ConfigError
from approvals.models import Message
from approvals.services import erasure, outbox, threads
from tests.channels.conftest import REFUND, webhook
from tests.support.lab import REFUND_REPLIES, ask, in_turn
from tests.support.receiver import receiving


def test_a_question_and_its_decision_each_carry_the_approval(lab, courier, receiver):
    lab.configure(lines=REFUND_REPLIES + 'mask = ["card"]', more=webhook(receiver))
    approval = lab.approval(lab.start({**REFUND, "card": "4111 1111"}))
    courier.run()
    lab.decide(approval, edits={"amount": 300})
    courier.run()
    asked, decided = receiver.bodies
    assert receiver.types == ["approval.created", "approval.decided"]
    assert list(asked) == ["type", "timestamp", "data"]
    assert datetime.fromisoformat(asked["timestamp"]) == approval.created_at
    assert (asked["data"]["id"], asked["data"]["status"]) == (str(approval.id), "pending")
    assert decided["data"]["fields"] == {**REFUND, "amount": 300, "card": "••••••"}
    assert len(set(receiver.ids)) == 2


def test_a_failure_carries_the_thread_and_comes_in_its_turn(lab, courier, receiver):
    def pay(state):
        raise RuntimeError("The bank is closed")

    lab.configure(in_turn(ask, pay), more=webhook(receiver))
    thread_id = lab.start()
    lab.decide(thread_id)
    courier.run()
    assert receiver.types == ["approval.created", "approval.decided", "thread.failed"]
    assert receiver.bodies[-1]["data"]["thread_id"] == thread_id
    assert "The bank is closed" in receiver.bodies[-1]["data"]["error"]


@pytest.mark.parametrize(("count", "steps"), [(2, [False]), (webhooks.AT_ONCE + 1, [True, False])])
def test_a_lane_goes_on_only_while_it_may_have_left_some(lab, receiver, count, steps):
    lab.configure(more=webhook(receiver))
    for _ in range(count):
        lab.start()
    (sender,) = senders.available()
    assert [sender.step() for _ in steps] == steps
    assert len(receiver.ids) == count


def test_a_retry_keeps_its_id_and_waits_longer_each_time(lab, courier, receiver):
    lab.configure(more=webhook(receiver))
    receiver.statuses = [500, 307]
    lab.start()
    courier.run()
    assert Message.objects.get().error == "The receiver answered 500."
    courier.run(after=4)
    message = Message.objects.get()
    assert message.error == "The receiver answered 307. Redirects are not followed."
    courier.run(after=outbox.BACKOFF[1])
    assert receiver.ids == [f"msg_{message.id.hex}"] * 3
    assert Message.objects.get().status == "sent"
    assert list(outbox.BACKOFF) == sorted(set(outbox.BACKOFF))


def test_after_the_last_attempt_it_goes_again_to_the_corrected_address(lab, courier, receiver):
    lab.configure(more=webhook(receiver))
    receiver.statuses = [404] * 100
    lab.start()
    for wait in (0, *outbox.BACKOFF, 10**6):
        courier.run(after=wait)
    assert (Message.objects.get().status, len(receiver.ids)) == ("failed", len(outbox.BACKOFF) + 1)
    with receiving() as corrected:
        lab.configure(more=webhook(corrected))
        assert outbox.send_again(Message.objects.all(), actor=lab.actor("admin")) == 1
        courier.run()
    assert corrected.ids == receiver.ids[:1]


def test_two_webhooks_may_share_a_secret_and_fail_apart(lab, courier, receiver):
    with receiving() as other:
        lab.configure(more=webhook(receiver) + webhook(other))
        receiver.statuses = [500]
        lab.start()
        courier.run()
        courier.run(after=4)
    assert (len(receiver.ids), len(other.ids)) == (2, 1)


def test_what_was_erased_meanwhile_is_not_sent(lab, courier, receiver):
    lab.configure(lines=REFUND_REPLIES, more=webhook(receiver))
    thread_id = lab.start(REFUND)
    threads.close(thread_id, actor=lab.actor("admin"), reason="A mistake")
    erasure.erase(thread_id, actor=lab.actor("admin"), reason="They asked")
    courier.run()
    assert receiver.types == ["approval.created", "approval.withdrawn"]
    assert "cust_9" not in str(receiver.bodies)


def test_a_secret_in_the_config_is_refused_and_not_repeated():
    with pytest.raises(ConfigError, match="nearest known one is 'secret_env'") as refusal:
        config.parse('[[webhooks]]\nurl = "https://example.com"\nsecret = "whsec_abc"')
    assert "whsec_abc" not in str(refusal.value)
