"""The camelCase payloads and replies of LangChain.js's real human-in-the-loop middleware."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import PATIENCE, clean_environment
from tests.support.receiver import SECRET, receiving

CALLS = [{"orderId": "a", "amount": 1}, {"orderId": "b", "amount": 2}]


@pytest.fixture(scope="module")
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def desk(make_desk, receiver):
    config = f'[graphs.agent]\ncallback = "{receiver.url}"\nsecret_env = "AGENT_SECRET"'
    return make_desk(config, env={"AGENT_SECRET": SECRET})


@pytest.fixture
def review(node, desk, receiver, request):
    """Run the agent through one decision for each of CALLS, and return what it did."""

    def run(*decisions):
        command = [node, Path(__file__).with_name("middleware.js"), json.dumps(CALLS)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=clean_environment(), text=True, **pipes) as agent:
            (asked,) = json.loads(agent.stdout.readline())
            question = {"thread_id": request.node.name, "interrupt_id": asked["id"]}
            report = {"graph": "agent", **question, "payload": asked["value"]}
            items = desk.shop.post("/approvals", json=report).raise_for_status().json()["items"]
            assert [(one["tool"], one["fields"]) for one in items] == [("refund", c) for c in CALLS]
            for approval, decision in zip(items, decisions, strict=True):
                desk.decide(approval, **decision)
            resume = json.dumps(receiver.bodies[-1]["data"]["resume"])
            return json.loads(agent.communicate(f"{resume}\n", PATIENCE)[0])

    return run


def test_an_approved_and_an_edited_call_both_run(review):
    outcome = review({}, {"edits": {"amount": 5}})
    assert outcome["paid"] == [CALLS[0], {"orderId": "b", "amount": 5}]


def test_rejected_calls_do_not_run_and_the_model_hears_why(review):
    outcome = review({"action": "reject", "note": "Too old"}, {"action": "reject"})
    assert outcome["paid"] == []
    assert "Too old" in outcome["told"][0]


def test_in_a_mixed_batch_only_the_approved_call_runs(review):
    outcome = review({}, {"action": "reject", "note": "Too old"})
    assert (outcome["paid"], sorted(outcome["told"])) == ([CALLS[0]], ["Too old", "payment 1"])
