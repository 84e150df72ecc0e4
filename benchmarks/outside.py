"""What involves other programs: channels, Agent Servers and callbacks."""

import statistics
import time
from uuid import uuid4

from benchmarks.contenders import AgentServer, Reviewdash
from benchmarks.peer import CLIENTS, both, take_turns
from benchmarks.rig import REFUND, config_text, median_of, require_no_failure, serving, table, timed
from tests.support import mail
from tests.support.receiver import SECRET, receiving
from tests.support.site import eventually
from tests.support.slack import standing_in

REPLIES = 'approve = { approved = true, note = "" }'
WEBHOOKS_SENT = """
    SELECT count(*) = 0 FROM approvals_message WHERE lane ^@ 'webhook' AND status <> 'sent'"""


def channels(rig):
    """The stand-ins for Slack, the mail server and the receiver share the client's process."""
    with standing_in() as slack, mail.collecting() as mailbox, receiving() as receiver:
        config = config_text().replace("bulk_approve", 'slack_channel = "#refunds"\nbulk_approve')
        config += f'[[webhooks]]\nurl = "{receiver.url}"\nsecret_env = "HOOK_SECRET"\n'
        env = {**slack.environment, **mailbox.environment, "HOOK_SECRET": SECRET}
        with rig.site() as plain, rig.site(config, env=env) as wired:
            wired.sql("UPDATE approvals_user SET email = username || '@example.com'")
            teams = [
                [Reviewdash(site) for _ in range(CLIENTS)] for site in map(serving, (plain, wired))
            ]
            samples = take_turns(teams, rig.size(50), settle=lambda: _until_sent(wired))
            heard = statistics.median(_until_heard(teams[1][0], receiver) for _ in range(9))
            eventually(lambda: slack.messages and mailbox.messages)
            require_no_failure(wired)
    rows = [
        [label, *(median_of(sample[key]) for sample in samples)]
        for label, key in [
            ("decision to finished graph, ms", "decide"),
            (f"the same, per second, {CLIENTS} clients", "rate"),
        ]
    ]
    rows.append(["decision to its webhook, ms", "", heard])
    table("Channels", ["median", "none", "Slack, email and a webhook"], rows)


def _until_sent(site):
    eventually(lambda: site.sql(WEBHOOKS_SENT)[0][0])


def _until_heard(client, receiver):
    approval_id = client.find(client.start())

    def decide():
        client.approve(approval_id)
        wanted = ("approval.decided", approval_id)
        eventually(
            lambda: wanted in ((one["type"], one["data"]["id"]) for one in receiver.bodies[-5:]),
            every=0.002,
        )

    time.sleep(0.3)  # For the question's own messages to go out.
    return timed(decide)


def elsewhere(rig):
    with receiving() as receiver, both(rig) as (site, aegra, _):
        site.env["SHOP_SECRET"] = SECRET
        (site.folder / "reviewdash.toml").write_text(
            f'[graphs.refunds]\nurl = "{aegra.url}"\n{REPLIES}\n'
            f'[graphs.shop]\ncallback = "{receiver.url}"\nsecret_env = "SHOP_SECRET"\n'
            f'reporters = ["requester"]\n{REPLIES}'
        )
        client, direct = Reviewdash(serving(site)), AgentServer(aegra)

        def report():
            asked = {"graph": "shop", "thread_id": str(uuid4()), "interrupt_id": "1"}
            client.requester("/approvals", {**asked, "payload": REFUND})
            return asked["thread_id"]

        ways = {
            "Aegra, called directly": (direct, direct.start),
            "`url` graph on Aegra": (client, lambda: client.start(thread_id=str(uuid4()))),
            "`callback` graph, whose receiver runs nothing": (client, report),
        }
        samples = {name: ([], []) for name in ways}
        for _ in range(rig.size(100)):
            for name, (caller, start) in ways.items():
                began = time.perf_counter()
                thread_id = start()
                samples[name][0].append((time.perf_counter() - began) * 1000)
                samples[name][1].append(timed(caller.approve, caller.find(thread_id)))
        require_no_failure(site)
    rows = [[name, *map(statistics.median, pair)] for name, pair in samples.items()]
    header = ["median ms", "start to visible approval", "decision to finished thread"]
    table("Graphs that run elsewhere", header, rows)
