"""A stand-in for Slack: its Web API, its Socket Mode, and people who click."""

import hashlib
import hmac
import html
import itertools
import json
import math
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support import slack_limits
from tests.support.receiver import serving
from tests.support.slack_limits import SlackError, require

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-stand-in", "xapp-stand-in", "stand-in-secret"
TEAM = "T0000001"
CHANNELS = {"#refunds": "C00000001", "#finance": "C00000002", "#uninvited": "C00000003"}
MANIFEST = json.loads((Path(__file__).parents[2] / "docs/slack-manifest.json").read_text())
SCOPES = {"chat": {"chat:write"}, "users": {"users:read", "users:read.email"}}
RATES = {  # So many calls in so many seconds. Posts are counted for each channel.
    "chat.postMessage": (1, 1),
    "chat.update": (50, 60),
    "chat.postEphemeral": (100, 60),
    "users.info": (100, 60),
    "views.open": (100, 60),
}


class RateLimited(Exception):
    pass


class Slack:
    def __init__(self):
        self.url = self.socket_url = ""
        self.users, self.messages, self.whispers, self.views = {}, [], [], []
        self.calls, self.errors = [], []
        self.outages = defaultdict(list)  # For each method, the statuses that it answers first.
        self.sockets, self.acknowledged = [], []
        self.skipped = 0.0
        self.trigger_life = 3
        self._triggers, self._recent = {}, defaultdict(list)
        self._numbers, self._lock = itertools.count(1), threading.Lock()

    @property
    def environment(self):
        return {
            "SLACK_API_URL": f"{self.url}/api/",
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_SIGNING_SECRET": SIGNING_SECRET,
        }

    def now(self):
        return time.time() + self.skipped

    def _stamp(self):
        return f"{int(self.now())}.{next(self._numbers):06}"

    # The Web API

    def __call__(self, request):
        method, body = request.path.removeprefix("/api/"), request.body().decode()
        is_json = "json" in request.headers.get("Content-Type", "")
        arguments = json.loads(body) if is_json else dict(parse_qsl(body))
        with self._lock:
            status, answer, headers = self._answer(method, arguments, request.headers)
            self.calls.append(method)
            self.errors += [answer["error"]] if "error" in answer else []
        headers["Content-Type"] = "application/json; charset=utf-8"
        request.answer(
            status, json.dumps({"ok": "error" not in answer, **answer}).encode(), headers
        )

    def _answer(self, method, arguments, headers):
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        try:
            if self.outages[method]:
                if (status := self.outages[method].pop(0)) == 429:
                    raise RateLimited(30)
                return status, {"error": "service_unavailable"}, {}
            require(headers.get("Authorization") == f"Bearer {token}", "invalid_auth")
            require(hasattr(self, name := method.replace(".", "_").lower()), "unknown_method")
            needed = SCOPES.get(method.partition(".")[0], set())
            require(needed <= set(MANIFEST["oauth_config"]["scopes"]["bot"]), "missing_scope")
            self._count(method, arguments.get("channel") if method == "chat.postMessage" else "")
            return 200, getattr(self, name)(arguments), {}
        except RateLimited as limit:
            return 429, {"error": "ratelimited"}, {"Retry-After": limit.args[0]}
        except SlackError as error:
            return 200, {"error": str(error)}, {}

    def _count(self, method, channel):
        most, seconds = RATES.get(method, (math.inf, 0))
        recent = self._recent[method, channel]
        recent[:] = [moment for moment in recent if moment > self.now() - seconds]
        if len(recent) >= most:
            raise RateLimited(math.ceil(recent[0] + seconds - self.now()))
        recent.append(self.now())

    def _channel(self, name, *, by_name=False):
        channel = CHANNELS.get(name, name) if by_name else name
        require(channel in CHANNELS.values(), "channel_not_found")
        require(channel != CHANNELS["#uninvited"], "not_in_channel")
        return channel

    def auth_test(self, arguments):
        return {"team_id": TEAM, "user_id": "U0BOT"}

    def apps_connections_open(self, arguments):
        return {"url": f"{self.socket_url}/link/?ticket={next(self._numbers)}"}

    def users_info(self, arguments):
        require(arguments["user"] in self.users, "user_not_found")
        require(not self.users[arguments["user"]].get("hidden"), "user_not_visible")
        return {"user": self.users[arguments["user"]]}

    def chat_postmessage(self, arguments):
        place = {"channel": self._channel(arguments["channel"], by_name=True), "ts": self._stamp()}
        slack_limits.check_message(arguments)
        self.messages.append({**arguments, **place})
        return place

    def chat_update(self, arguments):
        place = {"channel": self._channel(arguments["channel"]), "ts": arguments["ts"]}
        found = [message for message in self.messages if place.items() <= message.items()]
        require(found, "message_not_found")
        slack_limits.check_message(arguments)
        found[0].update({"parse": "client", **arguments})
        return place

    def chat_postephemeral(self, arguments):
        self._channel(arguments["channel"])
        require(arguments["user"] in self.users, "user_not_in_channel")
        slack_limits.check_message(arguments)
        self.whispers.append(arguments)
        return {"message_ts": self._stamp()}

    def views_open(self, arguments):
        require(arguments["trigger_id"] in self._triggers, "invalid_trigger_id")
        pulled = self._triggers.pop(arguments["trigger_id"])
        require(self.now() - pulled < self.trigger_life, "expired_trigger_id")
        slack_limits.check_view(arguments["view"])
        self.views.append({**arguments["view"], "id": f"V{next(self._numbers)}"})
        return {"view": self.views[-1]}

    # People

    def member(self, email, **details):
        slack_id = f"U{next(self._numbers):08}"
        usual = {"id": slack_id, "team_id": TEAM, "is_email_confirmed": True}
        self.users[slack_id] = {**usual, "profile": {"email": email}, **details}
        return slack_id

    def click(self, message, label, user):
        """The payload for a click on a button that this message shows now."""
        (button,) = [one for one in buttons(message) if one["text"]["text"] == label]
        trigger = self._stamp()
        self._triggers[trigger] = self.now()
        place = {"channel_id": message["channel"], "message_ts": message["ts"]}
        return {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user},
            "trigger_id": trigger,
            "container": {"type": "message", **place},
            "actions": [{**button, "action_ts": self._stamp()}],
        }

    def submit(self, view, text, user):
        (block,) = [block for block in view["blocks"] if block["type"] == "input"]
        typed = {block["element"]["action_id"]: {"type": "plain_text_input", "value": text}}
        view = {**view, "state": {"values": {block["block_id"]: typed}}}
        return {"type": "view_submission", "team": {"id": TEAM}, "user": {"id": user}, "view": view}

    # Socket Mode

    def attend(self, socket):
        socket.send(json.dumps({"type": "hello", "num_connections": len(self.sockets) + 1}))
        self.sockets.append(socket)
        with suppress(ConnectionClosed):
            for frame in socket:
                self.acknowledged.append(json.loads(frame)["envelope_id"])
        self.sockets.remove(socket)

    def push(self, payload):
        """Send an interaction over the newest connection, and return its envelope's id."""
        envelope = {"envelope_id": self._stamp(), "type": "interactive", "payload": payload}
        self.sockets[-1].send(json.dumps({**envelope, "accepts_response_payload": True}))
        return envelope["envelope_id"]


def signed(payload, *, secret=SIGNING_SECRET, age=0):
    """The body and the headers with which Slack posts an interaction."""
    body, moment = urlencode({"payload": json.dumps(payload)}), str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{moment}:{body}".encode(), hashlib.sha256).hexdigest()
    return body, {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": moment,
        "X-Slack-Signature": f"v0={digest}",
    }


def buttons(message):
    return [
        b for block in message["blocks"] if block["type"] == "actions" for b in block["elements"]
    ]


def shown(message):
    return "\n".join(html.unescape(text["text"]) for text in slack_limits.texts(message["blocks"]))


@contextmanager
def standing_in():
    slack = Slack()
    with serving(slack) as slack.url, serve(slack.attend, "127.0.0.1", 0) as sockets:
        slack.socket_url = f"ws://127.0.0.1:{sockets.socket.getsockname()[1]}"
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        yield slack
