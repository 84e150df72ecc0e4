"""The service that docs/remote.md shows, run as it stands there."""

import re
import sys
import threading
from types import SimpleNamespace

import httpx
import pytest
from django.core.wsgi import get_wsgi_application
from langgraph.types import interrupt
from werkzeug.serving import make_server

from approvals.channels import signed
from tests.remote.conftest import fates, try_again
from tests.support.lab import YES_OR_NO, in_turn
from tests.support.receiver import SECRET
from tests.support.site import REPOSITORY


@pytest.fixture
def service(lab, api, cluster, monkeypatch):
    paid, mishaps = [], []

    def refund(state):
        replies = [interrupt("ok?"), interrupt("ok?")]
        if mishaps:
            raise mishaps.pop()
        paid.append(replies)

    monkeypatch.setitem(sys.modules, "refund", SimpleNamespace(builder=in_turn(refund).builder))
    monkeypatch.setenv("ORDERS_DATABASE_URL", cluster.new_database(migrated=False))
    monkeypatch.setenv("ORDERS_SECRET", SECRET)
    monkeypatch.setenv("REVIEWDASH_URL", "http://testserver")
    monkeypatch.setenv("REVIEWDASH_TOKEN", api("requester").token)
    (code,) = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/remote.md").read_text(), re.DOTALL
    )
    names = {"__name__": "service"}
    exec(code, names)
    given = names["reviewdash"]
    names["reviewdash"] = httpx.Client(
        base_url=given.base_url,
        headers=given.headers,
        transport=httpx.WSGITransport(get_wsgi_application()),
    )

    server = make_server("127.0.0.1", 0, names["app"], threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    where = f'callback = "{url}/resume"\nsecret_env = "ORDERS_SECRET"'
    lab.use_config(f"[graphs.orders]\n{where}\n{YES_OR_NO}")
    for _ in range(2):
        httpx.post(f"{url}/refunds/t", json={"value": 1}, timeout=60).raise_for_status()
    yield SimpleNamespace(url=url, paid=paid, mishaps=mishaps)
    server.shutdown()
    server.server_close()


def test_two_questions_get_their_own_answers_although_the_node_fails_once(lab, service):
    lab.decide("t")
    service.mishaps.append(ValueError("the bank is shut"))
    assert lab.decide("t", "reject").delivery == "queued"
    try_again(lab)
    assert fates(lab) == [("approved", "delivered"), ("rejected", "delivered")]
    assert (service.paid, lab.thread("t").status) == ([["yes", "no"]], "finished")


def test_a_repeat_a_stale_decision_and_a_wrong_signature_answer_nothing(lab, service):
    key = lab.approval("t").interrupt.key
    body = f'{{"data": {{"thread_id": "t", "resume": {{"{key}": "yes"}}}}}}'
    attempts = [("whsec_" + "A" * 44, "a"), (SECRET, "a"), (SECRET, "a"), (SECRET, "b")]
    statuses = [signed.post(f"{service.url}/resume", *attempt, body) for attempt in attempts]
    assert (statuses, service.paid) == ([401, 204, 204, 409], [])
