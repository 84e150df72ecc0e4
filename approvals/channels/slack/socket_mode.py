"""Takes clicks over a connection that the worker opens, for a site that Slack cannot reach."""

import logging
import threading
from contextlib import closing, suppress

from django.conf import settings
from django.db import connection
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from approvals.channels.base import SlowDown, Undelivered
from approvals.channels.slack import api, clicks
from approvals.errors import Invalid

logger = logging.getLogger(__name__)

FIRST_WAIT, LONGEST_WAIT = 2.0, 60.0


def listen(stopping: threading.Event) -> None:
    """Until `stopping` is set. Once it has connected, the client reconnects by itself."""
    client = SocketModeClient(settings.SLACK_APP_TOKEN, web_client=api.client(), concurrency=4)
    client.socket_mode_request_listeners.append(_take)
    wait = FIRST_WAIT
    with closing(client):
        while not _connect(client) and not stopping.wait(wait):
            wait = min(2 * wait, LONGEST_WAIT)
        stopping.wait()


def _connect(client: SocketModeClient) -> bool:
    try:
        with api.calling() as web:
            client.wss_uri = web.apps_connections_open(app_token=client.app_token)["url"]
    except (Undelivered, SlowDown) as error:
        logger.warning("Socket Mode cannot connect with SLACK_APP_TOKEN. %s", error)
        return False
    client.connect()
    return True


def _take(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
    """What could not be stored is not acknowledged, so Slack tells the person that it failed."""
    try:
        if request.type == "interactive":
            with suppress(Invalid):
                clicks.receive(request.payload)
        client.send_socket_mode_response(SocketModeResponse(request.envelope_id))
    finally:
        connection.close()
