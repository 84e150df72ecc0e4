"""A change that was worked out without a lock, and that another one has overtaken."""

import pytest
from django.db import transaction

from approvals import rows
from approvals.errors import Conflict, Invalid
from approvals.models import EventType, Graph, Thread, Vote
from approvals.services import changes, claims, runs, sightings, threads
from tests.support.lab import YES_OR_NO

TWO_VOTES = YES_OR_NO + "[[graphs.main.rules]]\napprovals = 2\n"
JOBS = "SELECT count(*) FROM procrastinate_jobs"


@pytest.fixture
def meanwhile(monkeypatch):
    """`meanwhile(act)` does that between the next vote's read and its write."""

    def arrange(act):
        read = changes.read_by_approval

        def overtaken(approval_id):
            monkeypatch.setattr(changes, "read_by_approval", read)
            change = read(approval_id)
            act()
            return change

        monkeypatch.setattr(changes, "read_by_approval", overtaken)

    return arrange


def test_an_overtaken_vote_leaves_nothing_and_is_told_who_won(lab, meanwhile):
    lab.configure()
    approval = lab.approval(lab.start())
    ((jobs,),) = rows.query(JOBS)
    meanwhile(lambda: lab.decide(approval, "reject", by="reviewer-2", work=False))
    with pytest.raises(Conflict, match="already rejected by reviewer-2"):
        lab.decide(approval, note="Fine by me.")
    assert (Vote.objects.get().voter, rows.query(JOBS)) == ("reviewer-2", [(jobs + 1,)])
    assert lab.events(approval.thread_id).count("vote.cast") == 1


def test_two_votes_that_each_saw_none_add_up_to_a_decision(lab, meanwhile):
    lab.configure(lines=TWO_VOTES)
    approval = lab.approval(lab.start())
    meanwhile(lambda: lab.decide(approval, by="reviewer-2"))
    decided = lab.decide(approval)
    assert (decided.status, decided.vote_count) == ("approved", 2)
    assert lab.log(approval.thread_id) == ["yes"]


def test_a_vote_does_not_reopen_a_thread_that_was_closed_meanwhile(lab, meanwhile):
    lab.configure()
    approval = lab.approval(lab.start())
    meanwhile(lambda: threads.close(approval.thread_id, actor=lab.actor("admin"), reason="No."))
    with pytest.raises(Conflict, match="withdrawn"):
        lab.decide(approval)
    assert lab.thread(approval.thread_id).status == "closed"


@pytest.mark.parametrize("rival", ["claim", "look again"])
def test_a_write_that_logs_no_event_overtakes_too(lab, rival):
    lab.configure()
    approval, passes = lab.approval(lab.start()), []
    before = changes.read(approval.thread_id)
    if rival == "claim":
        claims.claim(approval.id, user=lab.person())
    else:
        sightings.look_again([approval.thread_id])
    changes.apply(before, lambda change: passes.append(change is before))
    assert passes == [True, False]


def test_work_that_writes_through_the_orm_does_so_once_and_with_the_rest(lab):
    lab.configure()
    thread_id = lab.start()

    def work(change, *, fails):
        change.record(EventType.THREAD_ACKNOWLEDGED)
        Graph.objects.create(name="made")
        if fails:
            raise Invalid("After all, no.")

    def stored():
        acknowledged = lab.events(thread_id).count("thread.acknowledged")
        return Graph.objects.filter(name="made").count(), acknowledged

    with pytest.raises(Invalid):
        changes.apply(changes.read(thread_id), lambda change: work(change, fails=True))
    assert stored() == (0, 0)
    changes.apply(changes.read(thread_id), lambda change: work(change, fails=False))
    assert stored() == (1, 1)


def test_a_start_under_a_taken_id_writes_nothing_and_spares_its_transaction(lab):
    lab.configure()
    ours, theirs = lab.start(), lab.elsewhere({"value": "?"})
    jobs, events = rows.query(JOBS), lab.events(ours)
    with transaction.atomic():
        for thread_id in (ours, theirs):
            with pytest.raises(Conflict, match="already in use"):
                runs.start("main", thread_id, {}, actor=lab.actor("requester"))
        assert (Thread.objects.count(), rows.query(JOBS), lab.events(ours)) == (1, jobs, events)
