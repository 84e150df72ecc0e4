"""What is wrong with the channels' settings. Nothing here calls anyone: a test message does."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks

from approvals import config, lanes
from approvals.config import endpoints
from approvals.errors import ConfigError
from reviewdash import mail
from reviewdash.errors import SetupError


def check(**_: Any) -> list[checks.CheckMessage]:
    """Only warnings, since a broken channel must not keep the site from starting."""
    try:
        config.current()
    except ConfigError:
        return []  # Every command reports that by itself.
    return [
        *(checks.Warning(text, id="channels.W001") for text in problems()),
        *(checks.Warning(text, id="channels.W002") for text in _doubts()),
    ]


def problems() -> list[str]:
    """Each keeps a channel from working in this process."""
    variables = dict.fromkeys(hook.secret_env for hook in config.current().webhooks)
    found = [_complaint(endpoints.signing_secret, name) for name in variables]
    if settings.EMAIL_URL:
        found.append(_complaint(mail.server, settings.EMAIL_URL))
        found.append(_complaint(mail.sender, settings.EMAIL_FROM))
    return [*filter(None, found), *_slack_problems()]


def _complaint(read: Callable[[str], object], text: str) -> str:
    try:
        read(text)
    except (ConfigError, SetupError) as error:
        return str(error)
    return ""


def _slack_problems() -> Iterator[str]:
    bot, app = settings.SLACK_BOT_TOKEN, settings.SLACK_APP_TOKEN
    if not bot and (app or settings.SLACK_SIGNING_SECRET):
        yield "Slack needs SLACK_BOT_TOKEN, which is not set."
    if bot and not bot.startswith("xoxb-"):
        yield "SLACK_BOT_TOKEN must be the app's bot token, which begins with xoxb-."
    if app and not app.startswith("xapp-"):
        yield "SLACK_APP_TOKEN must be an app-level token, which begins with xapp-."
    if bot and not (app or settings.SLACK_SIGNING_SECRET):
        yield "Slack's buttons need SLACK_SIGNING_SECRET, or SLACK_APP_TOKEN for Socket Mode."


def _doubts() -> Iterator[str]:
    channels = lanes.all_slack_channels()
    if settings.EMAIL_FROM and not settings.EMAIL_URL:
        yield "EMAIL_FROM is set and EMAIL_URL is not, so this process sends no email."
    if channels and not settings.SLACK_BOT_TOKEN:
        yield "The config names a slack_channel. Its cards wait for a worker with SLACK_BOT_TOKEN."
    if settings.SLACK_BOT_TOKEN and not channels:
        yield "No graph or rule has a slack_channel, so no card is posted."
    is_local = urlsplit(settings.REVIEWDASH_URL).hostname in mail.LOOPBACK
    if is_local and (settings.EMAIL_URL or settings.SLACK_BOT_TOKEN):
        yield f"Links in messages lead to {settings.REVIEWDASH_URL}. Set REVIEWDASH_URL."
