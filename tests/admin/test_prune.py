"""`reviewdash prune`."""

from contextlib import closing
from io import StringIO

import pytest
from django.core.management import call_command
from langgraph.types import Command

from approvals import rows
from approvals.errors import Conflict, Invalid
from approvals.models import Approval
from approvals.services import retention, runs, threads
from reviewdash import db
from tests.admin.helpers import failing_once, pass_days
from tests.support.lab import ask, in_turn


def prune(*options, older_than="30d"):
    call_command("prune", "--older-than", older_than, *options, stdout=(said := StringIO()))
    return said.getvalue()


def with_checkpoints():
    union = " UNION ".join(
        f"SELECT thread_id FROM {table}" for table in retention.CHECKPOINT_TABLES
    )
    return {thread_id for (thread_id,) in rows.query(union)}


def finished(lab):
    return lab.decide(lab.start({"amount": 5})).thread_id


def test_only_threads_that_ended_long_ago_lose_their_checkpoints(lab, by_admin, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    lab.configure(in_turn(ask, failing_once()))
    failed, paused, closed = finished(lab), lab.start(), lab.start()
    threads.close(closed, **by_admin)
    old = [closed, *(finished(lab) for _ in range(3))]
    pass_days(31)
    recent, everything = finished(lab), with_checkpoints()

    assert "Would delete the checkpoints of 4 threads" in prune()
    assert with_checkpoints() == everything
    assert prune("--yes") == "Deleted the checkpoints of 4 threads.\n  main: 4\n"
    assert with_checkpoints() == {failed, paused, recent}
    assert "0 threads" in prune("--yes")
    lab.discover()
    assert [lab.events(thread_id)[-1] for thread_id in old] == ["thread.pruned"] * 4
    assert [lab.thread(thread_id).status for thread_id in old] == ["closed", *["finished"] * 3]
    assert Approval.objects.count() == 7


@pytest.mark.parametrize("new_turn", [False, True])
def test_a_pruned_id_stays_taken(lab, new_turn):
    lab.configure()
    thread_id = finished(lab)
    prune("--yes", older_than="0s")
    with pytest.raises(Conflict):
        lab.start(thread_id=thread_id, new_turn=new_turn)


def test_another_programs_thread_goes_only_where_its_graph_is_named(lab):
    lab.configure()
    thread_id = lab.decide(lab.ask_about("ok?")).thread_id
    pass_days(31)
    prune("--yes")
    assert with_checkpoints() == {thread_id}
    with pytest.raises(Invalid, match="no graph 'mian'"):
        prune("--yes", "--include-foreign", "mian")
    prune("--yes", "--include-foreign", "main")
    assert not with_checkpoints()


def test_a_turn_that_another_program_took_unseen_keeps_the_thread(lab):
    lab.configure()
    waiting, continued = finished(lab), finished(lab)
    pass_days(31)
    for thread_id in (waiting, continued):
        lab.elsewhere({"value": "again?"}, thread_id)
    lab.elsewhere(Command(resume="yes"), continued)
    prune("--yes", older_than="0s")
    prune("--yes", "--include-foreign", "main")
    assert with_checkpoints() == {waiting, continued}
    prune("--yes", "--include-foreign", "main", older_than="0s")
    assert with_checkpoints() == {waiting}


def test_a_turn_that_starts_after_its_batch_was_chosen_keeps_the_thread(lab, monkeypatch):
    lab.configure()
    thread_id, batches = finished(lab), retention._batches

    def with_a_new_turn(candidates):
        for batch in batches(candidates):
            runs.start("main", thread_id, {"value": 2}, actor=lab.actor("requester"), new_turn=True)
            yield batch

    monkeypatch.setattr(retention, "_batches", with_a_new_turn)
    assert "0 threads" in prune("--yes", older_than="0s")
    lab.work()
    assert lab.log(lab.decide(thread_id).thread_id) == ["yes", "yes"]


def test_a_thread_that_is_being_changed_is_passed_over(lab):
    lab.configure()
    locked, _ = finished(lab), finished(lab)
    with closing(db.connect()) as other, other.transaction():
        other.execute("SELECT FROM approvals_thread WHERE id = %s FOR NO KEY UPDATE", [locked])
        prune("--yes", older_than="0s")
    assert with_checkpoints() == {locked}


def test_a_duration_without_a_unit_is_refused(lab):
    with pytest.raises(Invalid, match="not a duration"):
        prune("--yes", older_than="30")


def test_a_turn_that_begins_during_the_prune_keeps_its_history(lab, monkeypatch):
    lab.configure()
    taken_up, left = finished(lab), finished(lab)
    at_rest = retention._at_rest

    def then_a_new_turn(*arguments):
        found = at_rest(*arguments)
        if found:
            lab.elsewhere({"value": "again?"}, taken_up)
        return found

    monkeypatch.setattr(retention, "_at_rest", then_a_new_turn)
    assert "1 thread." in prune("--yes", older_than="0s")
    assert (with_checkpoints(), lab.log(taken_up)) == ({taken_up}, ["yes"])
    assert (lab.thread(taken_up).pruned_at, lab.events(left)[-1]) == (None, "thread.pruned")
