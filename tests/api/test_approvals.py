from datetime import date
from decimal import Decimal

import pydantic_core
import pytest
from langgraph.types import interrupt

from approvals import documents, rows
from approvals.api import shapes
from tests.api.conftest import refusal
from tests.support.lab import REFUND_REPLIES, YES_OR_NO, in_turn

TWO_IN_FINANCE = (
    '[[graphs.main.rules]]\nwhen = { amount__gte = 1000 }\ngroup = "finance"\napprovals = 2\n'
)


def test_an_approval_is_read_approved_and_delivered(api, lab, settings):
    approval = lab.ask_about({"amount": Decimal("420.00"), "due": date(2027, 1, 31)})
    reviewer = api()
    read = reviewer.get(f"/approvals/{approval.id}").json()
    assert read["fields"] == {"amount": "420.00", "due": "2027-01-31"}
    assert read["url"] == f"{settings.REVIEWDASH_URL}/approvals/{approval.id}/"
    assert (read["status"], read["delivery"], read["votes"]) == ("pending", None, [])
    assert read["actions"] == ["approve", "reject"]

    decided = reviewer.decide(approval, note="Fine.").json()
    assert (decided["status"], decided["delivery"]) == ("approved", "queued")
    assert [(v["voter"], v["note"], v["channel"]) for v in decided["votes"]] == [
        ("reviewer", "Fine.", "api")
    ]
    lab.work()
    assert lab.log(approval.thread_id) == ["yes"]
    final = reviewer.get(f"/approvals/{approval.id}").json()
    assert final == decided | {"delivery": "delivered"}
    assert shapes.Approval(**final).model_dump().keys() == final.keys()
    assert shapes.Vote.model_fields.keys() == final["votes"][0].keys()


def test_a_second_decision_is_told_who_was_first(api, lab):
    approval = lab.ask_about("ok?")
    api().decide(approval, "reject")
    status, detail = refusal(api("reviewer-2").decide(approval))
    assert status == 409
    assert "rejected by reviewer" in detail


def test_voting_needs_the_role_and_someone_elses_request(api, lab):
    lab.person("requester", "requester", "reviewer")
    approval = lab.approval(lab.start())
    assert api("manager").decide(approval).status_code == 403
    assert api("requester").decide(approval).status_code == 403


@pytest.mark.parametrize("approval_id", ["7", "0195a0c0-0000-7000-8000-000000000000"])
def test_an_unknown_approval_is_a_404(api, approval_id):
    assert refusal(api().get(f"/approvals/{approval_id}"))[0] == 404
    assert refusal(api().post(f"/approvals/{approval_id}/decision", {"action": "reject"}))[0] == 404


@pytest.mark.parametrize(
    ("old", "written", "new"),
    [
        (Decimal("420.00"), "10.10", Decimal("10.10")),
        (Decimal("420.00"), '"10.10"', Decimal("10.10")),
        (Decimal("420.00"), "123456789012345678.91", Decimal("123456789012345678.91")),
        (Decimal("420.00"), "9" * 20, Decimal("9" * 20)),
        (420.0, "10.10", 10.1),
        (420, "10.0", 10),
        (None, "10.10", 10.1),
        ({"net": Decimal(1)}, '{"net": 0.10, "tax": 0.5}', {"net": Decimal("0.10"), "tax": 0.5}),
    ],
)
def test_an_edited_number_reaches_the_graph_exactly_in_its_own_type(api, lab, old, written, new):
    lab.configure(lines=REFUND_REPLIES)
    approval = lab.ask_about({"amount": old})
    body = f'{{"action": "approve", "edits": {{"amount": {written}}}}}'
    assert api().post(f"/approvals/{approval.id}/decision", body).json()["version"] == 2
    lab.work()
    assert repr(lab.log(approval.thread_id)[0]["amount"]) == repr(new)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"action": "approve", "edits": {"amount": "lots"}}, "amount must be a whole number"),
        ({"action": "approve", "edits": {"amount": 10**25}}, "more than 64 bits"),
        ({"action": "approve", "edits": {"to": "me"}}, "'to' cannot be edited"),
        ({"action": "approve", "edit": {"amount": 1}}, "'edit' is unknown"),
        ({"action": "reject", "edits": {"amount": 1}}, "only with approve"),
        ({"action": "respond", "value": 1}, "not offered"),
        ({"action": "allow"}, "'approve', 'reject' or 'respond'"),
        ({"action": "approve", "version": True}, "version: input should be a valid integer"),
    ],
)
def test_a_wrong_decision_is_refused_and_decides_nothing(api, lab, body, cause):
    lab.configure(lines=REFUND_REPLIES)
    approval = lab.ask_about({"amount": 420, "to": "cust_9"})
    status, detail = refusal(api().post(f"/approvals/{approval.id}/decision", body))
    assert status == 422
    assert cause in detail
    assert lab.approval(approval.thread_id).vote_count == 0


def test_an_edit_voids_earlier_votes_and_later_ones_must_give_its_version(api, lab):
    lab.configure(lines=REFUND_REPLIES + TWO_IN_FINANCE)
    approval = lab.ask_about({"amount": 5000})
    first, second = (api(name, groups=["finance"]) for name in ("finance-1", "finance-2"))
    assert first.decide(approval).json()["status"] == "pending"
    edited = second.decide(approval, edits={"amount": 4000}).json()
    assert (edited["status"], edited["version"]) == ("pending", 2)
    assert edited["fields"] == {"amount": 4000}
    assert [vote["voter"] for vote in edited["votes"]] == ["finance-2"]
    assert first.decide(approval).status_code == 409
    assert first.decide(approval, version=1).status_code == 409
    assert first.decide(approval, version=2).json()["status"] == "approved"


def test_a_response_is_held_to_its_schema(api, lab):
    schema = {"type": "number", "maximum": 5}

    def rate(state):
        return {"log": [interrupt("How good?", response_schema=schema)]}

    lab.configure(in_turn(rate), "")
    approval = lab.approval(lab.start())
    reviewer = api()
    assert reviewer.get(f"/approvals/{approval.id}").json()["value_schema"] == schema
    assert refusal(reviewer.decide(approval, "respond")) == (422, "To respond, give a value.")
    assert reviewer.decide(approval, "respond", value=7).status_code == 422
    assert reviewer.decide(approval, "respond", value=4.5).json()["status"] == "answered"
    lab.work()
    assert repr(lab.log(approval.thread_id)) == "[4.5]"


def test_what_json_cannot_hold_is_served_as_text(api, lab):
    approval = lab.ask_about("ok?")
    approval.fields = {"score": float("nan"), "raw": "a\0b", "cut\ud83d": "\\\ud83d"}
    approval.save()
    served = api().get("/approvals").content
    fields = pydantic_core.from_json(served, allow_inf_nan=False)["items"][0]["fields"]
    assert fields == {"score": "NaN", "raw": "a\0b", "cut\\ud83d": "\\\\ud83d"}
    assert documents.encode("é") == '"é"'.encode()


def threads_of(response):
    return [item["thread_id"] for item in response.json()["items"]]


def test_a_list_is_filtered_and_paged_oldest_first(api, lab):
    one, two, three = (lab.start({"item": item}) for item in ("kettle", "lamp", "desk lamp"))
    lab.decide(two)
    reviewer = api()
    assert threads_of(reviewer.get("/approvals")) == [one, two, three]
    assert threads_of(reviewer.get("/approvals", status="pending", graph="main")) == [one, three]
    assert threads_of(reviewer.get("/approvals", thread_id=two, status="")) == [two]
    assert threads_of(reviewer.get("/approvals", q="LAMP")) == [two, three]
    assert threads_of(reviewer.get("/approvals", graph="other\0", thread_id="\0")) == []
    first = reviewer.get("/approvals", limit=2)
    last = reviewer.get("/approvals", limit=2, cursor=first.json()["next_cursor"])
    assert (threads_of(first), threads_of(last)) == ([one, two], [three])
    assert last.json()["next_cursor"] is None


@pytest.mark.parametrize("query", [{"status": "open"}, {"limit": 0}, {"cursor": "x\0"}])
def test_a_wrong_filter_is_named(api, query):
    status, detail = refusal(api().get("/approvals", **query))
    assert status == 422
    assert next(iter(query)) in detail


def test_people_list_and_read_only_what_is_theirs_to_see(api, lab):
    lab.configure(lines=YES_OR_NO + TWO_IN_FINANCE)
    small, large = lab.start({"amount": 5}), lab.start({"amount": 5000})
    assert threads_of(api().get("/approvals")) == [small]
    assert api().get(f"/approvals/{lab.approval(large).id}").status_code == 404
    assert threads_of(api("requester-2").get("/approvals")) == []
    for name in ("requester", "manager"):
        assert threads_of(api(name).get("/approvals")) == [small, large]


def test_a_list_takes_four_statements_however_long(api, lab, django_assert_num_queries):
    for _ in range(3):
        lab.decide(lab.start())
        lab.start()
    reviewer = api()
    with django_assert_num_queries(4):  # the token, the page, votes, deliveries
        items = reviewer.get("/approvals").json()["items"]
    assert [(len(item["votes"]), item["delivery"]) for item in items] == [
        (1, "delivered"),
        (0, None),
    ] * 3
    with django_assert_num_queries(2):
        reviewer.get("/approvals", status="pending")


def test_a_list_is_planned_for_its_own_filters_each_time(api):
    manager = api("manager")
    for _ in range(6):
        manager.get("/approvals", status="pending")
    prepared = [sql for (sql,) in rows.query("SELECT statement FROM pg_prepared_statements")]
    assert any("FROM approvals_token" in sql for sql in prepared)
    assert not any("LIMIT 51" in sql for sql in prepared)
