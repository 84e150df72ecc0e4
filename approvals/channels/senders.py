"""The lanes that this process has the settings for. It leaves the others to other workers."""

from contextlib import suppress

from django.conf import settings

from approvals import lanes
from approvals.channels.base import Sender
from approvals.channels.email.sender import EmailSender
from approvals.channels.slack.cards import CardPoster, CardUpdater
from approvals.channels.slack.votes import Replier, VoteTaker
from approvals.channels.webhooks import WebhookSender
from approvals.errors import ConfigError
from reviewdash.errors import SetupError


def available() -> list[Sender]:
    """What is amiss with the others is for `checks` to say."""
    found: list[Sender] = []
    with suppress(SetupError):
        found.append(EmailSender())
    if settings.SLACK_BOT_TOKEN:
        found += [VoteTaker(), Replier(), CardUpdater()]
        found += map(CardPoster, lanes.all_slack_channels())
    for lane, hook in lanes.webhooks().items():
        with suppress(ConfigError):
            found.append(WebhookSender(lane, hook))
    return found
