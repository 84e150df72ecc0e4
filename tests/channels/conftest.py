from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from approvals.channels import senders
from approvals.models import Lane, Message
from approvals.services import outbox
from tests.support.lab import REFUND_REPLIES
from tests.support.mail import collecting
from tests.support.receiver import SECRET, receiving
from tests.support.slack import signed, standing_in

REFUND = {"action": "refund", "amount": 420, "customer": "cust_9"}
LARGE = {**REFUND, "amount": 5000}
CARDS = REFUND_REPLIES + 'slack_channel = "#refunds"\n'
FINANCE = '[[graphs.main.rules]]\nwhen = { amount__gte = 1000 }\ngroup = "finance"\napprovals = 2\n'


def webhook(receiver, variable="HOOK_SECRET"):
    return f'[[webhooks]]\nurl = "{receiver.url}/hook"\nsecret_env = "{variable}"\n'


def with_email(lab, name, *roles, **details):
    return lab.person(name, *roles, email=f"{name}@example.com", password="!", **details)


class Courier:
    """Sends what is due, as a worker would, on a clock that the test moves."""

    def __init__(self):
        self.slack = None

    def skip(self, seconds):
        by = timedelta(seconds=seconds)
        Message.objects.update(due_at=F("due_at") - by, ended_at=F("ended_at") - by)
        Lane.objects.update(resting_until=F("resting_until") - by)
        if self.slack:
            self.slack.skipped += seconds

    def run(self, after=0):
        self.skip(after)
        lanes = senders.available()
        for sender in lanes:
            outbox.note_served(sender.lane)
        while sum(map(self._step, lanes)):
            pass

    def _step(self, sender):
        rest = (Lane.objects.get(name=sender.lane).resting_until - timezone.now()).total_seconds()
        if rest > 2 or not outbox.due(sender.lane).exists():
            return False
        self.skip(max(rest, 0))
        return sender.step()


@pytest.fixture
def courier(lab):
    return Courier()


def _configure(settings, variables):
    for name, value in variables.items():
        setattr(settings, name, value)


@pytest.fixture
def mailbox(settings):
    with collecting() as mailbox:
        _configure(settings, mailbox.environment)
        yield mailbox


@pytest.fixture
def slack(settings, courier):
    with standing_in() as courier.slack:
        _configure(settings, courier.slack.environment)
        courier.slack.trigger_life = 120  # A busy machine must fail no test.
        yield courier.slack


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with receiving() as receiver:
        yield receiver


@pytest.fixture
def interact(client):
    """Post an interaction as Slack does."""

    def post(payload, **options):
        body, headers = signed(payload, **options)
        kind = headers.pop("Content-Type")
        return client.post("/slack/actions", body, content_type=kind, headers=headers)

    client.handler.enforce_csrf_checks = True
    return post
