"""One HTTP POST, signed as Standard Webhooks."""

import asyncio
import ssl
from datetime import UTC, datetime
from functools import cache

import httpx
from standardwebhooks import Webhook

TIME_LIMIT = 15.0  # Seconds for the whole exchange, however slowly the answer trickles in.


class NoAnswer(Exception):
    """No status came back. The receiver may or may not have taken the message."""


class NoConnection(NoAnswer):
    """The receiver surely has not taken the message."""


def post(url: str, secret: str, message_id: str, body: str) -> int:
    """Send JSON and return the status. No redirect is followed, and no answer's body is read."""
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": "reviewdash",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }
    try:
        return asyncio.run(_exchange(url, headers, body))
    except TimeoutError:
        raise NoAnswer(f"The receiver did not answer within {TIME_LIMIT:g} seconds.") from None
    except httpx.HTTPError as error:
        cause = str(error).rstrip(".") or type(error).__name__
        kind = NoConnection if isinstance(error, httpx.ConnectError) else NoAnswer
        raise kind(f"The receiver could not be reached: {cause}.") from None


async def _exchange(url: str, headers: dict[str, str], body: str) -> int:
    # httpx times each read on its own. Only cancelling puts a limit on their sum.
    async with (
        asyncio.timeout(TIME_LIMIT),
        httpx.AsyncClient(verify=_trust(), timeout=None) as client,  # noqa: S113
        client.stream("POST", url, headers=headers, content=body) as response,
    ):
        return response.status_code


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()
