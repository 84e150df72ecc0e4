"""Every channel at once, with real processes and a real browser."""

import json

import pytest

from tests.channels.conftest import REFUND, webhook
from tests.support import mail
from tests.support.browser import sign_in
from tests.support.lab import REFUND_REPLIES
from tests.support.receiver import SECRET, receiving
from tests.support.site import eventually
from tests.support.slack import APP_TOKEN, buttons, shown, signed, standing_in

GRAPH = """
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

graph = StateGraph(dict).add_node("ask", lambda state: {"reply": interrupt({**state})})
graph.add_edge(START, "ask")
"""
CONFIG = f'[graphs.refunds]\npath = "graph.py:graph"\nslack_channel = "#refunds"\n{REFUND_REPLIES}'


@pytest.fixture
def slack():
    with standing_in() as slack:
        slack.trigger_life = 120  # A busy machine must fail no test.
        yield slack


def start_run(site, thread_id):
    run = {"graph": "refunds", "thread_id": thread_id, "input": REFUND}
    assert site.api("requester").post("/runs?wait=60", json=run).json()["status"] == "paused"


def status(site, thread_id):
    return site.sql("SELECT status FROM approvals_thread WHERE id = %s", [thread_id])[0][0]


def test_hanging_webhooks_and_a_killed_worker_lose_and_delay_nothing(make_site, slack, page):
    with mail.collecting() as mailbox, receiving() as healthy, receiving() as hanging:
        hanging.open.clear()
        config = CONFIG + webhook(hanging) * 6 + webhook(healthy)
        env = {**slack.environment, **mailbox.environment, "HOOK_SECRET": SECRET}
        site = make_site(config, files={"graph.py": GRAPH}, env=env).start()
        for name in ("reviewer", "requester"):
            site.add_user(name, email=f"{name}@example.com")
        healthy.statuses = [500]
        start_run(site, "first")
        (card,) = eventually(lambda: slack.messages)
        (letter,) = eventually(lambda: mailbox.to("reviewer"))
        eventually(lambda: len(healthy.ids) == 2 and len(set(hanging.ids)) == 6)

        site.kill("worker")
        body, headers = signed(slack.click(card, "Approve", slack.member("reviewer@example.com")))
        assert site.client().post("/slack/actions", content=body, headers=headers).is_success
        eventually(lambda: status(site, "first") == "finished" and not buttons(card))
        assert "was approved" in eventually(lambda: mailbox.subjects("requester"))[0]
        eventually(lambda: "approval.decided" in healthy.types)
        hanging.open.set()
        eventually(lambda: not site.sql("SELECT id FROM approvals_message WHERE status <> 'sent'"))
        assert len(set(hanging.ids)) == 12

        page.goto(mail.links(letter)[0])
        page.get_by_role("link", name="Forgot your password?").click()
        page.fill("input[name=email]", "reviewer@example.com")
        page.keyboard.press("Enter")
        page.get_by_role("heading", name="Check your email").wait_for()
        (reset,) = eventually(lambda: mailbox.to("reviewer")[1:])
        page.goto(*mail.links(reset))
        for name in ("new_password1", "new_password2"):
            page.fill(f"input[name={name}]", "a quite new password")
        page.keyboard.press("Enter")
        page.wait_for_url("**/login/")
        sign_in(page, site.url, "reviewer", "a quite new password")
        page.goto(mail.links(letter)[-1])
        page.get_by_label("New approvals").uncheck()
        page.get_by_role("button", name="Save").click()
        page.get_by_text("Your choices are saved.").wait_for()
        assert not page.get_by_label("New approvals").is_checked()
        assert site.stop() == 0


def test_socket_mode_takes_clicks_across_an_outage_and_a_reconnection(make_site, slack):
    env = {**slack.environment, "SLACK_SIGNING_SECRET": "", "SLACK_APP_TOKEN": APP_TOKEN}
    slack.outages["apps.connections.open"] = [503]
    site = make_site(CONFIG, files={"graph.py": GRAPH}, env=env).start()
    site.add_user("requester")
    site.add_user("reviewer", email="reviewer@example.com")
    user = slack.member("reviewer@example.com")
    start_run(site, "first")
    start_run(site, "second")
    eventually(lambda: len(slack.messages) == 2 and slack.sockets)
    first, second = slack.messages

    envelope = slack.push(slack.click(first, "Approve", user))
    eventually(lambda: envelope in slack.acknowledged)
    assert site.sql("SELECT id FROM approvals_message WHERE kind = 'click'")
    eventually(lambda: status(site, "first") == "finished")

    (old,) = slack.sockets
    old.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
    eventually(lambda: slack.sockets and old not in slack.sockets)
    slack.push(slack.click(second, "Reject", user))
    slack.push(slack.submit(*eventually(lambda: slack.views), "Paid twice", user))
    eventually(lambda: "Rejected by reviewer\nPaid twice" in shown(second))
    eventually(lambda: status(site, "second") == "finished")
    assert (site.stop(), slack.errors) == (0, ["service_unavailable"])


BUSY = """
import time
from pathlib import Path

from langgraph.graph import START, StateGraph


def hold(state):
    Path("holding").touch()
    while not Path("released").exists():
        time.sleep(0.1)


graph = StateGraph(dict).add_node(hold).add_edge(START, "hold")
"""


def test_clicks_count_and_messages_go_out_while_every_slot_is_busy(make_site, slack):
    with mail.collecting() as mailbox, receiving() as receiver:
        config = f'{CONFIG}[graphs.busy]\npath = "busy.py:graph"\n{webhook(receiver)}'
        env = {**slack.environment, **mailbox.environment, "HOOK_SECRET": SECRET}
        env["REVIEWDASH_CONCURRENCY"] = "1"
        site = make_site(config, files={"graph.py": GRAPH, "busy.py": BUSY}, env=env).start()
        for name in ("reviewer", "requester"):
            site.add_user(name, email=f"{name}@example.com")
        start_run(site, "first")
        (card,) = eventually(lambda: slack.messages)
        site.api("requester").post("/runs", json={"graph": "busy", "thread_id": "b", "input": {}})
        eventually((site.folder / "holding").exists)

        body, headers = signed(slack.click(card, "Approve", slack.member("reviewer@example.com")))
        site.client().post("/slack/actions", content=body, headers=headers)
        eventually(lambda: mailbox.to("requester") and not buttons(card))
        eventually(lambda: "approval.decided" in receiver.types)
        assert (status(site, "first"), status(site, "b")) == ("running", "running")
        (site.folder / "released").touch()
        eventually(lambda: status(site, "first") == "finished")
