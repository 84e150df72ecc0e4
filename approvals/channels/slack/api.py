"""Calls Slack's Web API, and turns its errors into the outbox's."""

from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException

from django.conf import settings
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from approvals.channels.base import SlowDown, Undelivered

TIME_LIMIT = 10
LONGEST_REST = 3600
HINTS = {
    "channel_not_found": "Check the name, and invite the app to the channel.",
    "not_in_channel": "Invite the app to the channel.",
    "is_archived": "The channel is archived.",
    "invalid_auth": "Check the token.",
    "token_revoked": "Install the app again, and set its new token.",
    "missing_scope": "Give the app the scopes in its manifest, and install it again.",
}


class Refused(Undelivered):
    def __init__(self, code: str) -> None:
        super().__init__(f"Slack answered {code}. {HINTS.get(code, '')}".strip())
        self.code = code


def client() -> WebClient:
    # The outbox does the retrying, so that no attempt is made without its knowledge.
    return WebClient(
        settings.SLACK_BOT_TOKEN, settings.SLACK_API_URL, TIME_LIMIT, retry_handlers=[]
    )


@contextmanager
def calling() -> Iterator[WebClient]:
    try:
        yield client()
    except SlackApiError as error:
        response = error.response
        if response.status_code == 429:
            seconds = str(response.headers.get("Retry-After"))
            raise SlowDown(min(int(seconds), LONGEST_REST) if seconds.isdecimal() else 30) from None
        code = response.get("error") if response.status_code == 200 else response.status_code
        raise Refused(str(code)) from None
    except (OSError, HTTPException) as error:
        raise Undelivered(f"Slack could not be reached: {error}") from None
