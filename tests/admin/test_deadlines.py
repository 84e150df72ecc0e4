"""What a passed deadline does, and how an admin moves or escalates one."""

from contextlib import closing
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.errors import Forbidden, Invalid, NotFound
from approvals.models import Approval, Graph
from approvals.queries import attention
from approvals.services import deadlines, decisions
from reviewdash import db
from tests.admin.helpers import REJECTING, pass_days
from tests.support.lab import REFUND_REPLIES, YES_OR_NO

TWO_FROM_FINANCE = '[[graphs.main.rules]]\ngroup = "finance"\napprovals = 2\n'
ESCALATING = YES_OR_NO + 'deadline = "1d"\non_deadline = "escalate"\nescalate_to = "leads"\n'


def stale():
    return [thread.id for thread in attention.CONCERNS["stale"].threads]


def backlog(lab, count):
    lab.configure(lines=REJECTING)
    thread_ids = [lab.elsewhere({"value": number}) for number in range(count)]
    Graph.objects.update(configured_at=timezone.now())
    lab.discover()
    return thread_ids


def test_a_passed_deadline_rejects_as_the_system_and_the_graph_gets_the_note(lab):
    lab.configure(lines=REFUND_REPLIES + 'deadline = "7d"\non_deadline = "reject"\n')
    thread_id = lab.start({"amount": 5})
    pass_days(6.9)
    assert deadlines.enforce() == 0
    pass_days(0.2)
    assert (deadlines.enforce(), deadlines.enforce()) == (1, 0)
    lab.work()
    assert lab.log(thread_id) == [{"approved": False, "note": "Auto-rejected after 7 days"}]
    event = lab.thread(thread_id).events.get(type="approval.decided")
    assert (event.actor, event.channel, event.outcome) == ("system", "system", "rejected")


def test_a_deadline_leaves_a_decision_alone(lab):
    lab.configure(lines=REJECTING)
    lab.decide(lab.start(), work=False)
    pass_days(8)
    assert deadlines.enforce() == 0
    assert Approval.objects.get().status == "approved"


def test_escalating_lets_another_group_vote_and_needs_as_many_votes(lab):
    lab.configure(lines=ESCALATING + TWO_FROM_FINANCE)
    lab.person("lead-1", groups=["leads"])
    lab.person("finance-1", groups=["finance"])
    thread_id = lab.start()
    with pytest.raises(NotFound):
        lab.decide(thread_id, by="lead-1")
    pass_days(2)
    deadlines.enforce()
    assert lab.approval(thread_id).overdue
    assert lab.events(thread_id)[-2:] == ["approval.overdue", "approval.escalated"]
    assert lab.decide(thread_id, by="lead-1").status == "pending"
    assert lab.decide(thread_id, by="finance-1").status == "approved"


def test_an_approval_that_cannot_be_rejected_only_becomes_overdue(lab):
    lab.configure(lines='approve = "yes"\ndeadline = "7d"\non_deadline = "reject"\n')
    thread_id = lab.start()
    pass_days(8)
    deadlines.enforce()
    assert lab.approval(thread_id).overdue
    assert stale() == [thread_id]


def test_without_a_deadline_nothing_is_decided_and_it_is_stale_after_seven_days(lab):
    lab.configure()
    thread_id = lab.start()
    pass_days(6.9)
    assert stale() == []
    pass_days(0.2)
    assert (deadlines.enforce(), stale()) == (0, [thread_id])


def test_the_backlog_is_never_rejected_even_after_an_extension(lab, by_admin):
    (thread_id,) = backlog(lab, 1)
    for _ in range(2):
        pass_days(30)
        assert deadlines.enforce() == 1
        assert lab.approval(thread_id).overdue
        deadlines.extend(thread_id, timedelta(days=1), **by_admin)


def test_real_deadlines_go_before_an_older_backlog(lab, monkeypatch):
    backlog(lab, 3)
    pass_days(100)
    thread_id = lab.start()
    pass_days(8)
    monkeypatch.setattr(deadlines, "BATCH", 2)
    assert deadlines.enforce() == 2
    assert not lab.pending(thread_id)


def test_an_approval_that_cannot_be_handled_blocks_no_other(lab, monkeypatch, caplog):
    lab.configure(lines=REJECTING)
    broken, sound = lab.start(), lab.start()
    pass_days(8)
    overrule = decisions.overrule

    def fail_on_one(change, approval, **options):
        overrule(change, approval, **options)
        change.batch.flush()
        assert approval.thread_id != broken

    monkeypatch.setattr(decisions, "overrule", fail_on_one)
    assert (deadlines.enforce(), deadlines.enforce()) == (2, 0)
    assert not lab.pending(sound)
    assert (lab.approval(broken).vote_count, stale()) == (0, [broken])
    assert "left to an admin" in caplog.text
    assert lab.events(broken)[-2:] == ["approval.created", "approval.overdue"]


def test_a_locked_thread_blocks_no_other_and_is_rejected_later(lab):
    lab.configure(lines=REJECTING)
    locked, free = lab.start(), lab.start()
    pass_days(8)
    with closing(db.connect()) as other, other.transaction():
        other.execute("SELECT FROM approvals_thread WHERE id = %s FOR UPDATE", [locked])
        assert deadlines.enforce() == 1
        assert not lab.pending(free)
    assert deadlines.enforce() == 1
    assert not lab.pending(locked)


@pytest.mark.parametrize("looked_at", [False, True])
def test_a_deadline_removed_from_the_config_decides_nothing(lab, looked_at):
    lab.configure(lines=REJECTING)
    thread_id = lab.start()
    lab.configure()
    if looked_at:
        lab.work()
        assert lab.approval(thread_id).deadline is None
    pass_days(8)
    deadlines.enforce()
    assert lab.pending(thread_id)


def test_a_graph_removed_from_the_config_has_nothing_decided(lab):
    lab.configure(lines=REJECTING)
    thread_id = lab.start()
    lab.use_config("")
    pass_days(8)
    deadlines.enforce()
    assert lab.pending(thread_id)
    assert attention.retired_graphs() == ["main"]


@pytest.mark.parametrize(("deadline", "days"), [("30d", 30), ("1d", 7)])
def test_a_new_config_lengthens_a_running_clock_and_never_shortens_it(lab, deadline, days):
    lab.configure(lines=REJECTING)
    thread_id = lab.start()
    lab.configure(lines=REJECTING.replace("7d", deadline))
    lab.work()
    approval = lab.approval(thread_id)
    assert approval.deadline - approval.created_at == timedelta(days=days)


def test_a_deadline_added_to_the_config_starts_from_then(lab):
    lab.configure()
    thread_id = lab.start()
    pass_days(30)
    lab.configure(lines=REJECTING)
    lab.work()
    assert deadlines.enforce() == 0
    assert lab.approval(thread_id).deadline > timezone.now() + timedelta(days=6)


def test_an_extended_deadline_rejects_only_once_it_has_passed(lab, by_admin):
    lab.configure(lines=REJECTING)
    thread_id = lab.start()
    deadlines.extend(thread_id, timedelta(days=3), **by_admin)
    pass_days(9)
    assert deadlines.enforce() == 0
    pass_days(2)
    deadlines.enforce()
    assert Approval.objects.get().note == "Auto-rejected after its extended deadline"


def test_extending_without_a_configured_deadline_lasts_and_decides_nothing(lab, by_admin):
    lab.configure()
    thread_id = lab.start()
    pass_days(10)
    deadlines.extend(thread_id, timedelta(days=3), **by_admin)
    lab.discover()
    assert stale() == []
    pass_days(4)
    deadlines.enforce()
    assert stale() == [thread_id]


def test_escalating_needs_a_group_with_a_reviewer(lab, by_admin):
    lab.configure()
    with pytest.raises(Invalid, match="No active reviewer is in the group 'finanse'"):
        deadlines.escalate(lab.start(), " Finanse ", **by_admin)


def test_an_admin_cannot_escalate_to_give_themselves_a_vote(lab):
    lab.configure(lines=YES_OR_NO + TWO_FROM_FINANCE)
    lab.person("admin", "admin", "reviewer", groups=["it"])
    with pytest.raises(Forbidden, match="own rights"):
        deadlines.escalate(lab.start(), "it", actor=lab.actor("admin", "admin"), reason="Late.")
