"""What holds for any rules, any payload and any order of votes."""

from decimal import Decimal

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from approvals import policy
from approvals.config import Rule
from approvals.errors import Refusal
from tests.support.lab import REFUND_REPLIES

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)

GROUPS = ["", "finance", "legal"]
amounts = st.sampled_from([0, 99, 100, 101, 999, 1000, 5000])
conditions = st.dictionaries(
    st.sampled_from(["amount", "amount__gt", "amount__gte", "amount__lt", "amount__lte"]),
    amounts,
    max_size=2,
)
rules = st.builds(Rule, when=conditions, group=st.sampled_from(GROUPS), approvals=st.integers(1, 3))
payloads = amounts.map(lambda amount: {"amount": amount})
voters = st.lists(st.sets(st.sampled_from(GROUPS[1:])), max_size=5)
unreadable = st.sampled_from(
    [None, True, "", "1,000", "1e3", "ten", [5], {"value": 5}, float("nan"), Decimal("Infinity")]
)


def applies(rule, *versions):
    return policy.reason(rule, ["ask"], "", *versions) is not None


@seeded
@given(rules, amounts)
def test_a_number_is_judged_alike_however_it_is_spelled(rule, amount):
    tests = {"": "__eq__", "gt": "__gt__", "gte": "__ge__", "lt": "__lt__", "lte": "__le__"}
    expected = all(getattr(amount, tests[key[8:]])(limit) for key, limit in rule.when.items())
    for spelling in (amount, float(amount), Decimal(amount), f" {amount}.00"):
        assert applies(rule, {"amount": spelling}) == expected


@seeded
@given(rules, unreadable)
def test_a_rule_that_cannot_be_evaluated_applies(rule, value):
    assert all(applies(rule, fields) for fields in ({"amount": value}, {}, value))


@seeded
@given(rules, st.lists(payloads, min_size=1, max_size=4))
def test_a_rule_applies_if_it_did_to_any_version(rule, versions):
    assert applies(rule, *versions) == any(applies(rule, fields) for fields in versions)


@seeded
@given(st.lists(rules, max_size=4), rules, payloads, voters)
def test_a_further_rule_never_makes_approval_easier(some, further, fields, votes):
    if policy.is_met(policy.needs([*some, further], ["ask"], "", fields), votes):
        assert votes
        assert policy.is_met(policy.needs(some, ["ask"], "", fields), votes)


@seeded
@given(st.lists(rules, max_size=4), payloads, voters)
def test_only_eligible_votes_count_and_their_order_does_not(some, fields, votes):
    needed = policy.needs(some, ["ask"], "", fields)
    eligible = [groups for groups in reversed(votes) if policy.is_eligible(needed, groups)]
    assert policy.is_met(needed, votes) == policy.is_met(needed, eligible)


PEOPLE = {
    "reviewer": set(),
    "finance-1": {"finance"},
    "finance-2": {"finance"},
    "legal-1": {"legal"},
    "both": {"finance", "legal"},
    "requester": {"finance", "legal"},
}
RULES = [(100, "finance", 1), (1000, "finance", 2), (5000, "legal", 2)]


class Referee:
    """The documented rules, written apart from the code that they judge."""

    def __init__(self, amount):
        self.amount = self.highest = amount
        self.status, self.agreed = "pending", set()

    @property
    def needed(self):
        return [(group, count) for least, group, count in RULES if self.highest >= least]

    def vote(self, name, action, amount):
        eligible = not self.needed or any(group in PEOPLE[name] for group, _ in self.needed)
        if self.status != "pending" or name == "requester" or name in self.agreed or not eligible:
            return False
        if amount not in (None, self.amount):
            self.amount, self.highest, self.agreed = amount, max(self.highest, amount), set()
        self.agreed.add(name)
        if action == "reject":
            self.status = "rejected"
        elif all(sum(group in PEOPLE[n] for n in self.agreed) >= k for group, k in self.needed):
            self.status = "approved"
        return True


def test_any_sequence_of_votes_ends_as_the_rules_say(lab):
    table = '[[graphs.main.rules]]\nwhen = {{ amount__gte = {} }}\ngroup = "{}"\napprovals = {}\n'
    lab.configure(lines=REFUND_REPLIES + "".join(table.format(*rule) for rule in RULES))
    for name, groups in PEOPLE.items():
        lab.person(name, "reviewer", "requester", groups=groups)
    ballots = st.sampled_from([("approve", None)] * 6 + [("reject", None)])
    ballots |= st.tuples(st.just("approve"), amounts)
    sequences = st.lists(st.tuples(st.sampled_from(list(PEOPLE)), ballots), min_size=4, max_size=8)

    @settings(seeded, max_examples=30)
    @given(amounts, sequences)
    def check(asked, sequence):
        referee, approval = Referee(asked), lab.approval(lab.start({"amount": asked}))
        for name, (action, amount) in sequence:
            vote = {"edits": None if amount is None else {"amount": amount}, "work": False}
            try:
                approval = lab.decide(approval, action, by=name, version=approval.version, **vote)
                taken = True
            except Refusal:
                taken = False
            assert (taken, approval.status) == (referee.vote(name, action, amount), referee.status)
        lab.work()
        paid = [reply["amount"] for reply in lab.log(approval.thread_id) if reply["approved"]]
        assert paid == [referee.amount] * (referee.status == "approved")

    check()


def test_an_escalation_never_lowers_the_number_of_people_needed():
    needed = [policy.Need("finance"), policy.Need("security")]
    lead, accountant = ["leads"], ["finance"]
    assert not policy.is_met(needed, [lead], "leads")
    assert not policy.is_met(needed, [accountant], "finance")
    assert policy.is_met(needed, [lead, lead], "leads")
    assert policy.is_met(needed, [lead, accountant], "leads")
    assert policy.is_met(needed, [accountant, accountant], "finance")
