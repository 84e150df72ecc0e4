"""Rules, as the services apply them."""

import io
import re

import pytest
from django.core.management import call_command

from approvals import policy
from approvals.config import Rule
from approvals.errors import Conflict, Forbidden, NotFound
from approvals.models import User
from approvals.queries import inbox, staffing
from approvals.services import people
from approvals.services.actors import COMMAND_LINE
from tests.support.lab import REFUND_REPLIES

RULES = """
[[graphs.main.rules]]
when = { amount__gte = 1000 }
group = "finance"
approvals = 2

[[graphs.main.rules]]
when = { customer__country__in = ["CH", "NO"] }
group = "legal"
"""
STAFF = {"finance-1": ["finance"], "finance-2": ["finance"], "both": ["finance", "legal"]}


@pytest.fixture
def asked(lab):
    lab.configure(lines=REFUND_REPLIES + RULES)
    for name, groups in STAFF.items():
        lab.person(name, groups=groups)

    def ask(amount, country="DE"):
        return lab.approval(lab.start({"amount": amount, "customer": {"country": country}}))

    return ask


@pytest.mark.parametrize(
    ("rule", "fields", "why"),
    [
        ({"when": {"amount__gte": 1000}}, {"amount": 1000}, "Amount is 1,000 or more"),
        ({"when": {"amount__gt": 0.3}}, {"amount": "0.30"}, None),
        ({"when": {"amount__gt": 5}}, {}, "Amount could not be checked"),
        ({"when": {"kind": "wire"}}, {"kind": " Wire"}, "Kind is wire"),
        ({"when": {"kind": "wire", "amount__gt": 5}}, {"kind": "card"}, None),
        ({"when": {"is_new": True}}, {"is_new": "no"}, "Is new could not be checked"),
        ({"when": {"a__b__in": [1, 2]}}, {"a": {"b": 2}}, "A b is one of 1, 2"),
        ({"node": "outer"}, {}, "The step is outer"),
        ({"node": "other"}, {}, None),
        ({"tool": "transfer"}, {}, "The tool is transfer"),
        ({"tool": "other"}, {}, None),
    ],
)
def test_a_rule_says_why_it_applies(rule, fields, why):
    assert policy.reason(Rule(**rule), ["outer", "ask"], "transfer", fields) == why


def test_a_large_amount_needs_two_different_people_from_the_group(lab, asked, client):
    approval = asked(1000)
    with pytest.raises(NotFound):
        lab.decide(approval, by="reviewer")
    assert lab.decide(approval, by="finance-1").status == "pending"
    with pytest.raises(Conflict, match="already voted"):
        lab.decide(approval, by="finance-1")
    client.force_login(lab.person("finance-2"))
    page = " ".join(re.sub("<.*?>", "", client.get(approval.get_absolute_url()).text).split())
    assert "Amount is 1,000 or more: 1 of 2 from finance" in page
    assert lab.log(approval.thread_id) == []
    assert lab.decide(approval, by="finance-2").delivery == "delivered"


def test_every_matching_rule_must_be_met_and_one_vote_counts_toward_each(lab, asked):
    def statuses(*names):
        approval = asked(1000, "CH")
        return [lab.decide(approval, by=name).status for name in names]

    assert statuses("finance-1", "finance-2", "both") == ["pending", "pending", "approved"]
    assert statuses("both", "finance-1") == ["pending", "approved"]


def test_one_eligible_rejection_ends_it(lab, asked):
    approval = lab.decide(asked(1000, "CH"), by="both")
    assert lab.decide(approval, "reject", by="finance-1").status == "rejected"


@pytest.mark.parametrize("requested_by", ["FINANCE-3", " Three@Example.com "])
def test_a_requester_named_by_another_program_cannot_vote(lab, asked, requested_by):
    thread_id = lab.elsewhere({"value": {"amount": 1000}}, metadata={"requested_by": requested_by})
    lab.discover()
    lab.person("finance-3", groups=["finance"], email="three@example.com")  # Even one added later.
    with pytest.raises(Forbidden, match="You requested"):
        lab.decide(thread_id, by="finance-3")


def test_an_edit_voids_earlier_votes_and_sheds_no_rule(lab, asked):
    approval = lab.decide(asked(1000), by="finance-1")
    approval = lab.decide(approval, by="finance-2", edits={"amount": 10})
    assert (approval.status, approval.version) == ("pending", 2)
    for outdated in (None, 1):
        with pytest.raises(Conflict, match="changed by finance-2"):
            lab.decide(approval, by="finance-1", version=outdated)
    lab.decide(approval, by="finance-1", version=2)
    assert lab.log(approval.thread_id)[0]["amount"] == 10


def test_an_edit_brings_in_the_rules_for_the_new_value(lab, asked):
    approval = lab.decide(asked(10), by="reviewer", edits={"amount": 5000})
    assert lab.decide(approval, by="finance-1", version=2).status == "pending"
    assert lab.decide(approval, by="finance-2", version=2).status == "approved"


def test_a_rule_added_while_it_waits_counts_before_any_worker_has_looked(lab):
    lab.configure(lines=REFUND_REPLIES)
    approval = lab.approval(lab.start({"amount": 1000}))
    lab.configure(lines=REFUND_REPLIES + RULES)
    with pytest.raises(NotFound):
        lab.decide(approval, by="reviewer", work=False)


@pytest.mark.parametrize("change", [{"groups": []}, {"roles": ["manager"]}, {"is_active": False}])
def test_a_removed_person_cannot_vote_from_an_open_tab_or_an_old_token(lab, asked, client, change):
    approval, person = asked(1000), lab.person("finance-1")
    token = {"Authorization": f"Bearer {people.create_token(person, actor=COMMAND_LINE)}"}
    client.force_login(person)
    assert client.get(approval.get_absolute_url()).status_code == 200
    people.change_user(person, actor=COMMAND_LINE, **change)

    vote = {"action": "approve", "version": 1}
    client.post(approval.get_absolute_url(), vote)
    path = f"/api/v1/approvals/{approval.id}/decision"
    assert client.post(path, vote, "application/json", headers=token).status_code in (401, 403, 404)
    assert not approval.votes.exists()

    client.force_login(lab.person("finance-2"))
    client.post(approval.get_absolute_url(), vote)
    assert approval.votes.get().voter == "finance-2"


def test_people_see_what_they_may_vote_on_voted_on_or_requested_and_no_more(lab, asked, client):
    small, large, swiss, ended = asked(1), asked(1000), asked(2, "CH"), asked(2000)
    lab.decide(ended, "reject", by="finance-2")
    User.objects.filter(username="finance-2").update(groups=[])
    User.objects.filter(username="requester").update(roles=["requester", "reviewer"])
    everything = {small, large, swiss, ended}
    expected = {
        "reviewer": {small},
        "finance-1": {small, large, ended},
        "finance-2": {small, ended},
        "requester": everything,
        "manager": everything,
    }
    for name, visible in expected.items():
        person = lab.person(name)
        client.force_login(person)
        token = {"Authorization": f"Bearer {people.create_token(person, actor=COMMAND_LINE)}"}

        def named_in(*paths, token=token):
            text = "".join(client.get(path, headers=token).text for path in paths)
            return {one for one in everything if str(one.id) in text}

        def opened(path, token=token):
            replies = {one: client.get(path.format(one), headers=token) for one in everything}
            return {one for one, reply in replies.items() if reply.status_code != 404}

        ways = [
            named_in("/inbox/", "/inbox/?view=ended"),
            named_in("/inbox/?q=t", "/inbox/?view=ended&q=t"),
            named_in("/api/v1/approvals"),
            named_in("/api/v1/approvals?q=t"),
            *map(opened, ["/approvals/{.id}/", "/api/v1/approvals/{.id}"]),
            *map(opened, ["/thread/?id={.thread_id}", "/api/v1/threads/{.thread_id}"]),
        ]
        assert ways == [visible] * len(ways), name
        assert inbox.counts(person, inbox.Filters())["all"] == str(len(visible - {ended}))


def test_check_flags_a_rule_that_too_few_active_reviewers_can_satisfy(lab, asked):
    assert staffing.shortfalls() == []
    User.objects.filter(username="both").update(is_active=False)
    User.objects.filter(username="finance-2").update(roles=["manager"])
    warnings = io.StringIO()
    call_command("check", stderr=warnings)
    assert re.findall("Rule .*", warnings.getvalue()) == [
        (
            "Rule 1 of the graph main needs 2 approvals from the group finance, "
            "and only 1 active reviewer can give one."
        ),
        (
            "Rule 2 of the graph main needs 1 approval from the group legal, "
            "and no active reviewer can give one."
        ),
    ]
