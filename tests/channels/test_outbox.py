import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals import jobs, rows
from approvals.channels import senders, webhooks
from approvals.models import Lane, Message
from approvals.services import decisions, outbox
from approvals.worker import sending
from approvals.worker.outages import guarded
from approvals.worker.queues import Queues
from reviewdash import db
from tests.channels.conftest import CARDS, REFUND, webhook, with_email
from tests.support.lab import REFUND_REPLIES
from tests.support.processes import eventually

WEEK = timedelta(days=7, hours=1).total_seconds()


@pytest.fixture
def woken(lab):
    """`woken()` gives the lanes that workers have been told of since it was last called."""
    with db.connect() as listener:
        listener.execute(f"LISTEN {jobs.TO_SEND}")

        def lanes():
            listener.execute("SELECT")  # By whose end all that was committed has been heard.
            return sorted(heard.payload for heard in listener.notifies(timeout=0))

        yield lanes


def queries_of_a_decision(lab):
    approval, actor = lab.approval(lab.start(REFUND)), lab.actor()
    with CaptureQueriesContext(connection) as queries:
        decisions.decide(approval.id, actor=actor, action="approve")
    return len(queries)


def test_with_no_channel_nothing_is_queued(lab, woken):
    lab.configure()
    lab.decide(lab.start())
    assert (Message.objects.count(), woken()) == (0, [])


def test_channels_add_no_query_to_a_decision_and_wake_their_lanes(lab, receiver, woken):
    lab.configure(lines=REFUND_REPLIES)
    without = queries_of_a_decision(lab)
    lab.work()
    lab.configure(lines=CARDS, more=webhook(receiver))
    outbox.note_served("email")
    assert queries_of_a_decision(lab) == without
    lanes = set(Message.objects.values_list("lane", flat=True))
    assert (len(lanes), set(woken())) == (4, lanes - {"email"})  # Its news gathers anyway.


def test_a_worker_hears_which_lane_has_a_new_message(lab, monkeypatch):
    heard = []
    monkeypatch.setattr(sending, "wake", heard.append)

    def is_heard():
        lab.saver.conn.execute(f"NOTIFY {jobs.TO_SEND}, 'email'")
        return "email" in heard

    async def listen():
        serving = asyncio.create_task(Queues({jobs.RUNS: 1}, {}).serve())
        try:
            await asyncio.to_thread(eventually, is_heard)
        finally:
            serving.cancel()

    with ThreadPoolExecutor() as pool:  # Playwright may have left a loop in this thread.
        pool.submit(asyncio.run, listen()).result()


def test_a_decision_that_is_rolled_back_announces_nothing(lab, receiver, woken):
    lab.configure(more=webhook(receiver))
    approval = lab.approval(lab.start())
    with transaction.atomic():
        lab.decide(approval, work=False)
        assert Message.objects.count() == 2
        transaction.set_rollback(True)
    assert (Message.objects.get().kind, len(woken())) == ("approval.created", 1)


def test_a_process_without_the_variables_leaves_messages_to_one_that_has_them(
    lab, courier, settings, monkeypatch, mailbox, slack, receiver
):
    lab.configure(lines=CARDS, more=webhook(receiver))
    with_email(lab, "reviewer")
    sending.begin()
    with monkeypatch.context() as lacking:
        lacking.delenv("HOOK_SECRET")
        lacking.setattr("django.conf.settings.EMAIL_URL", "")
        lacking.setattr("django.conf.settings.SLACK_BOT_TOKEN", "")
        lab.start(REFUND)
        lab.ask_about(REFUND)
        courier.run(after=3600)
        outbox.tidy()
        assert set(Message.objects.values_list("status", "attempts")) == {("queued", 0)}
    courier.run()
    assert mailbox.subjects("reviewer") == ["2 approvals need you"]
    assert (len(slack.messages), len(receiver.ids)) == (2, 2)


def test_email_is_off_again_a_week_after_the_last_worker_had_it(lab):
    lab.configure()
    outbox.note_served("email")
    Lane.objects.update(served_at=Lane.objects.get().served_at - timedelta(seconds=WEEK))
    lab.start()
    assert not Message.objects.exists()


def test_two_workers_never_send_one_message_at_once(lab, receiver):
    lab.configure(more=webhook(receiver))
    lab.start()
    (first,), (second,) = senders.available(), senders.available()
    receiver.open.clear()
    worker = threading.Thread(target=guarded, args=[sending.drain, first])
    worker.start()
    eventually(lambda: receiver.ids)
    sending.drain(second)
    receiver.open.set()
    worker.join()
    sending.drain(second)
    assert (len(receiver.ids), Message.objects.get().status) == (1, "sent")


def test_no_transaction_is_open_while_a_receiver_takes_its_time(lab, receiver):
    lab.configure(more=webhook(receiver))
    thread_id = lab.start()
    receiver.open.clear()
    with ThreadPoolExecutor() as threads:
        threads.submit(guarded, sending.drain, *senders.available())
        eventually(lambda: receiver.ids)
        open_ones = rows.query("SELECT FROM pg_stat_activity WHERE state LIKE 'idle in trans%%'")
        delivery = lab.decide(thread_id).delivery
        receiver.open.set()
    assert (open_ones, delivery) == ([], "delivered")


@pytest.mark.parametrize("part", ["approval", "encode"])
def test_a_fault_in_one_message_holds_up_no_other(lab, courier, receiver, monkeypatch, part):
    lab.configure(more=webhook(receiver))
    lab.start()
    lab.start()
    real, faults = getattr(webhooks.documents, part), [ZeroDivisionError("a customer's secret")]

    def faulty(given):
        if faults:
            raise faults.pop()
        return real(given)

    monkeypatch.setattr(webhooks.documents, part, faulty)
    courier.run()
    assert len(receiver.ids) == 1
    assert Message.objects.get(status="retrying").error.startswith("ZeroDivisionError. The")


def test_what_was_sent_is_forgotten_and_what_nobody_can_send_fails(lab, courier, receiver):
    lab.configure(lines=CARDS, more=webhook(receiver))
    lab.start(REFUND)
    courier.run()
    courier.skip(WEEK)
    outbox.tidy()
    left = Message.objects.get()
    assert (left.lane, left.status) == ("slack:#refunds", "failed")
    assert "no worker had the settings" in left.error
