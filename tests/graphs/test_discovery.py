"""Threads that another program paused on the same database."""

import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from approvals import values
from approvals.errors import Forbidden
from approvals.models import Approval, Thread
from approvals.runtime import discovery, triggers
from approvals.services import questions
from approvals.worker.queues import guarded
from approvals.worker.watching import Watch
from tests.support.lab import YES_OR_NO, ask, graphs, in_turn


def claims(**prefixes):
    path = 'path = "tests.support.lab:graphs.main"'
    return "".join(
        f'[graphs.{name}]\n{path}\nthread_prefix = "{p}"\n' for name, p in prefixes.items()
    )


def again(state):
    return ask(state)


def test_only_waiting_threads_are_taken_in(lab):
    lab.configure()
    waiting, answered = lab.elsewhere({"value": 1}), lab.elsewhere({"value": 2})
    lab.elsewhere(Command(resume="done"), answered)
    lab.discover()
    lab.discover()
    assert [thread.id for thread in Thread.objects.all()] == [waiting]
    assert lab.events(waiting) == ["thread.discovered", "approval.created"]


def test_a_thread_belongs_to_the_graph_that_it_names_or_else_to_the_longest_prefix(lab):
    lab.configure(more=claims(longer="t-long"))
    lab.elsewhere({"value": 1}, "t-1")
    lab.elsewhere({"value": 1}, "t-long-1")
    lab.elsewhere({"value": 1}, "t-long-2", metadata={"graph_id": "main"})
    lab.discover()
    graphs = dict(Thread.objects.values_list("id", "graph"))
    assert graphs == {"t-1": "main", "t-long-1": "longer", "t-long-2": "main"}


def test_graph_and_requester_are_kept_although_a_resume_dropped_them(lab):
    lab.configure(in_turn(ask, again))
    lab.person("reviewer-1", email="one@example.com")
    metadata = {"graph_id": "main", "requested_by": "ONE@example.com", "api_key": "sk-secret"}
    lab.elsewhere({"value": 1}, "odd/id é", metadata=metadata)
    (asked,) = lab.theirs().get_state({"configurable": {"thread_id": "odd/id é"}}).interrupts
    lab.elsewhere(Command(resume={asked.id: "first"}), "odd/id é")
    lab.discover()
    with pytest.raises(Forbidden, match="You requested"):
        lab.decide("odd/id é", by="reviewer-1")
    assert "sk-secret" not in repr([*Thread.objects.values(), *Approval.objects.values()])


def test_an_unclaimed_thread_is_listed_until_it_is_claimed_or_moves_on(lab):
    lab.configure()
    lab.elsewhere({"value": 1}, "x-1")
    lab.elsewhere({"value": 1}, "y-1")
    lab.discover()
    assert (Thread.objects.filter(graph="").count(), Approval.objects.count()) == (2, 0)
    lab.elsewhere(Command(resume="done"), "y-1")
    lab.configure(more=claims(other="x-"))
    lab.discover()
    assert list(Thread.objects.values_list("id", "graph")) == [("x-1", "other")]
    assert lab.approval("x-1").graph == "other"


def test_what_was_paused_before_its_graph_was_configured_is_backlog_with_its_true_age(lab):
    old = lab.elsewhere({"value": 1}, graph=in_turn(ask))
    configured_at = datetime.now(UTC)
    lab.configure()
    new = lab.elsewhere({"value": 1})
    lab.discover()
    assert (lab.approval(old).backlog, lab.approval(new).backlog) == (True, False)
    assert lab.approval(old).created_at < configured_at


def test_discovery_changes_none_of_the_other_programs_data(lab):
    def stored():
        tables = ("checkpoints", "checkpoint_writes", "checkpoint_blobs")
        return [lab.saver.conn.execute(f"TABLE {table}").fetchall() for table in tables]

    lab.configure(in_turn(in_turn(ask)))
    lab.elsewhere({"value": 1})
    before = stored()
    lab.discover()
    assert (Approval.objects.count(), stored()) == (1, before)


def test_a_scan_costs_the_same_queries_for_many_threads_as_for_one(lab):
    lab.configure()
    counts = []
    for size in (1, 20):
        ids = [lab.elsewhere({"value": number}) for number in range(size)]
        with CaptureQueriesContext(connection) as queries:
            assert discovery.sift(ids, lab.runtimes) == size
        counts.append(len(queries))
    assert counts[0] == counts[1]


class Invoice(BaseModel):
    total: Decimal


@dataclass
class Line:
    count: int


def test_a_payload_is_kept_whatever_it_holds(lab):
    kept = [Decimal("1.10"), datetime(2027, 1, 2, tzinfo=UTC), UUID(int=7), b"\xff", "a\0b", 2**63]
    others = [
        float("nan"),
        {2, 1},
        Invoice(total=3),
        Line(2),
        HumanMessage("hi"),
        {1: "a", "$x": 2},
    ]
    lab.configure(in_turn(lambda state: interrupt({"action": "a\0", "all": kept + others}) and {}))
    approval = lab.approval(lab.start())
    plain = [float("nan"), [1, 2], {"total": Decimal(3)}, {"count": 2}]
    plain += [{"role": "human", "content": "hi"}, {"1": "a", "$x": 2}]
    assert repr(approval.fields["all"]) == repr(kept + plain)
    assert lab.decide(approval).delivery == "delivered"


def test_an_undecodable_or_enormous_payload_gets_an_entry_and_holds_up_no_other(lab, monkeypatch):
    monkeypatch.setattr(questions, "LARGEST_PAYLOAD", 2**20)
    deep = 1
    for _ in range(values.MAX_DEPTH + 1):
        deep = [deep]
    lab.configure()
    broken, huge, nested, sound = (lab.elsewhere({"value": v}) for v in (1, "x" * 2**21, deep, 2))
    spoil = "UPDATE checkpoint_writes SET blob = '\\xc1' WHERE thread_id = %s"
    lab.saver.conn.execute(spoil, [broken])
    lab.discover()
    assert "cannot be read" in lab.thread(broken).error
    assert "takes 2 MB, and the limit is 1" in lab.approval(huge).interrupt.hazard
    assert "levels deep" in lab.approval(nested).interrupt.hazard
    assert lab.decide(sound).delivery == "delivered"


@pytest.mark.parametrize("with_triggers", [True, False])
def test_a_watching_worker_finds_a_new_pause(lab, with_triggers):
    triggers.remove()
    lab.configure(lines=YES_OR_NO, more=f"triggers = {str(with_triggers).lower()}")
    stopping = threading.Event()
    watcher = threading.Thread(target=guarded, args=[Watch(lab.runtimes, stopping).keep])
    watcher.start()
    try:
        for count in (1, 2):  # The second is paused after the first scan has ended.
            lab.elsewhere({"value": 1})
            deadline = time.monotonic() + 60
            while Approval.objects.count() < count:
                assert time.monotonic() < deadline
                time.sleep(0.05)
    finally:
        stopping.set()
        watcher.join()
    installed = "SELECT count(*) FROM pg_trigger WHERE tgname = 'reviewdash_notify'"
    assert lab.saver.conn.execute(installed).fetchone() == (2 * with_triggers,)


def test_triggers_are_not_waited_for_while_the_other_program_holds_the_table(lab):
    triggers.remove()
    with lab.saver.conn.transaction():
        lab.saver.conn.execute("LOCK checkpoints IN ROW EXCLUSIVE MODE")
        assert not triggers.install()
    assert triggers.install()


def test_a_program_with_no_rights_on_our_schema_writes_as_before(lab):
    lab.configure()
    assert triggers.install()
    with lab.saver.conn.transaction(force_rollback=True):
        lab.saver.conn.execute("CREATE ROLE theirs")
        lab.saver.conn.execute("GRANT ALL ON ALL TABLES IN SCHEMA public TO theirs")
        lab.saver.conn.execute("SET LOCAL ROLE theirs")
        assert lab.state(lab.elsewhere({"value": 1}, "t-" + "long" * 3000)) == {
            "log": [],
            "value": 1,
        }


def test_a_batch_that_cannot_be_taken_in_is_read_thread_by_thread(lab, monkeypatch):
    lab.configure()
    monkeypatch.setattr(lab.runtimes["main"], "look_at_many", lambda latest: 1 / 0)
    assert lab.ask_about("still found?").fields == "still found?"


def test_the_id_of_a_deleted_thread_may_be_used_again(lab):
    lab.configure()
    thread_id = lab.start("old?")
    lab.decide(thread_id, work=False)
    lab.saver.delete_thread(thread_id)
    lab.discover()
    assert lab.thread(thread_id).status == "closed"

    lab.elsewhere({"value": "new?"}, thread_id, metadata={"requested_by": "reviewer"})
    lab.discover()
    assert (lab.approval(thread_id).fields, lab.log(thread_id)) == ("new?", [])
    with pytest.raises(Forbidden):
        lab.decide(thread_id)
    lab.decide(thread_id, "reject", by="reviewer-2")
    assert (lab.thread(thread_id).status, lab.log(thread_id)) == ("finished", ["no"])


class Client:
    pass


def test_a_pickled_object_in_a_payload_is_the_same_question_at_each_look(lab):
    lab.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    lab.configure(in_turn(ask, checkpointer=lab.saver))
    approval = lab.decide(lab.ask_about({"client": Client()}))
    assert approval.fields == {"client": f"<{__name__}.Client object>"}
    assert approval.delivery == "delivered"


def test_a_thread_that_the_wrong_graph_could_not_read_goes_to_the_right_one_later(lab):
    lab.configure()
    graphs.other = in_turn(again)
    lab.elsewhere({"value": 1}, "t-other-1", graph=graphs.other, metadata={"requested_by": "shop"})
    lab.discover()
    assert lab.thread("t-other-1").status == "failed"

    table = '[graphs.other]\npath = "tests.support.lab:graphs.other"\nthread_prefix = "t-other-"\n'
    lab.configure(more=table + YES_OR_NO)
    lab.discover()
    approval = lab.decide("t-other-1")
    assert (approval.graph, approval.backlog, approval.delivery) == ("other", True, "delivered")
    assert lab.thread("t-other-1").requested_by == "shop"
