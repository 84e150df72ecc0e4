from datetime import timedelta
from urllib.parse import quote

import pytest
from django.db import OperationalError
from django.utils import timezone

from approvals.api import shapes
from approvals.models import Token
from tests.api.conftest import Caller, refusal
from tests.support.lab import in_turn


@pytest.mark.parametrize("thread_id", ["t-1", "orders/2027/7", "/a//b/", "Zoë 订单?#%2F", "runs"])
def test_a_run_is_queued_and_followed_by_its_id(api, lab, thread_id):
    requester = api("requester")
    queued = requester.start(thread_id)
    assert (queued.status_code, queued.json()["status"]) == (202, "running")
    lab.work()
    thread = requester.get(f"/threads/{quote(thread_id, safe='')}").json()
    assert thread == {
        "thread_id": thread_id,
        "graph": "main",
        "status": "paused",
        "waiting_on": ["ask"],
        "error": None,
    }
    assert thread.keys() == shapes.Thread.model_fields.keys()


def test_the_input_reaches_the_graph_with_ordinary_numbers(api, lab):
    api("requester").start(value=[1, 1.5, 2.0, 2**63, {"a": 1e22}])
    lab.work()
    assert repr(lab.state("t-1")["value"]) == repr([1, 1.5, 2.0, 2**63, {"a": 1e22}])


def test_an_id_is_used_once_unless_a_finished_thread_gets_a_new_turn(api, lab):
    requester = api("requester")
    lab.start(thread_id="t-1")
    assert requester.start(new_turn=True).status_code == 409
    lab.decide("t-1")
    assert refusal(requester.start()) == (409, "The thread id 't-1' is already in use.")
    assert requester.start(new_turn=True).status_code == 202


def test_a_failed_thread_names_the_node_and_the_cause(api, lab):
    def pay(state):
        raise RuntimeError("the bank is closed")

    lab.configure(in_turn(pay))
    error = api("requester").get(f"/threads/{lab.start()}").json()["error"]
    assert "pay" in error
    assert "the bank is closed" in error


def test_a_thread_is_hidden_from_other_requesters(api, lab):
    thread_id = lab.start()
    assert api("requester-2").get(f"/threads/{thread_id}").status_code == 404
    assert api("manager").get(f"/threads/{thread_id}").status_code == 200
    assert api("manager").get("/threads/t%00").status_code == 404


def test_starting_needs_the_role(api):
    assert refusal(api("reviewer").start()) == (403, "This needs the requester role.")


RUN = '{"graph": "main", "thread_id": "t-1", "input": %s}'


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "needs a JSON body"),
        ("{", "not valid JSON"),
        (b"\xff{}", "not valid JSON"),
        ("[]", "must be a JSON object"),
        ('{"graph": "main", "input": {}}', "'thread_id' is missing"),
        ('{"graph": "main", "threadId": "t", "input": {}}', "'threadId' is unknown"),
        ('{"graph": "main", "thread_id": 7, "input": {}}', "thread_id: input should be a valid s"),
        ('{"graph": "nope", "thread_id": "t", "input": {}}', "no graph 'nope'"),
        (RUN % "null", "input is missing"),
        (RUN % '{"a": NaN}', "NaN is not a finite number"),
        (RUN % "-Infinity", "-Infinity is not a finite number"),
        (RUN % '"a\\u0000"', "NUL"),
        (RUN % '{"\\ud800": 1}', "broken character"),
        (RUN % '{"a": 1, "a": 2}', "'a' is given twice"),
        (RUN % "1e999", "out of range"),
        (RUN % "1e99999999999999999999999", "out of range"),
        (RUN % ("9" * 30), "more than 64 bits"),
        (RUN % ("9" * 5000), "longer than 100 digits"),
        (RUN % ("[" * 70 + "]" * 70), "nested more than 64"),
        (RUN % ("[" * 100_000), "nested more than 64"),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_a_bad_body_is_refused_with_its_cause(api, body, cause):
    status, detail = refusal(api("requester").post("/runs", body))
    assert status == 422
    assert cause in detail


def test_an_oversized_body_is_a_413(api):
    assert refusal(api("requester").start(value="x" * 11 * 2**20))[0] == 413


def test_only_a_live_token_of_an_active_person_opens_the_api(api, lab, client):
    missing = client.get("/api/v1/approvals")
    assert refusal(missing) == (401, "Send a token as Authorization: Bearer TOKEN.")
    assert missing["WWW-Authenticate"] == "Bearer"
    revoked = api()
    Token.objects.update(revoked_at=timezone.now())
    expired = api(expires_at=timezone.now() - timedelta(seconds=1))
    lab.person("reviewer-2", is_active=False)
    for caller in (Caller("rd_wrong"), revoked, expired, api("reviewer-2")):
        assert refusal(caller.get("/approvals"))[0] == 401
    assert api().get("/approvals").status_code == 200


def test_a_signed_in_browser_has_no_way_into_the_api(api, lab, client):
    client.force_login(lab.person("manager"))
    assert client.get("/api/v1/approvals").status_code == 401


def test_a_read_only_token_only_reads(api):
    requester = api("requester", read_only=True)
    assert refusal(requester.start()) == (403, "This token is read-only.")
    assert requester.get("/approvals").status_code == 200


def test_a_wrong_address_or_method_is_answered_in_json(api, client):
    assert refusal(api().get("/nothing"))[0] == refusal(client.post("/api/v1/nothing"))[0] == 404
    assert refusal(api().get("/runs")) == (405, "This address takes only POST.")


@pytest.mark.parametrize(("error", "status"), [(OperationalError, 503), (KeyError, 500)])
def test_a_fault_of_ours_is_answered_in_json_and_gives_nothing_away(
    api, monkeypatch, error, status
):
    def fail(*args, **options):
        raise error("a secret")

    monkeypatch.setattr("approvals.services.runs.start", fail)
    got, detail = refusal(api("requester").start())
    assert got == status
    assert "secret" not in detail
