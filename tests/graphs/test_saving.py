"""When a run's saves reach the database, and at what cost."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django.db import connections
from langgraph.checkpoint.serde.types import RESUME

from approvals.models import Thread
from approvals.runtime import drafts, loop, run
from approvals.services import runs, threads
from approvals.worker import tending
from tests.support.lab import YES_OR_NO, ask, in_turn, side_by_side
from tests.support.processes import eventually

CALLS = pytest.mark.parametrize("call", ['call = "invoke"', 'call = "ainvoke"'])
SAVED_LOGS = "SELECT FROM checkpoint_writes WHERE channel = 'log'"


def pay(state):
    return {"log": ["paid"]}


def test_a_worker_keeps_to_its_statements_and_starts_no_thread(lab, monkeypatch):
    monkeypatch.setattr(run, "LINGER", 60)  # However slow the machine, nothing is saved early.
    lab.configure(in_turn(ask, pay))
    sent, execute, submit = [], psycopg.Cursor.execute, ThreadPoolExecutor.submit

    def noted(cursor, sql, *args, **kwargs):
        sent.append(sql.split()[0].upper())
        return execute(cursor, sql, *args, **kwargs)

    def verbs(thread_id):
        sent.clear()
        with monkeypatch.context() as patch:
            patch.setattr(psycopg.Cursor, "execute", noted)
            patch.setattr(ThreadPoolExecutor, "submit", only_ours)
            tending.tend(thread_id, lab.runtimes)
        return " ".join(sent)

    def only_ours(pool, *args, **kwargs):
        assert pool is loop.threads
        return submit(pool, *args, **kwargs)

    runs.start("main", "t", {"value": "ok?"}, actor=lab.actor("requester"))
    # Lock, read, look; begin; the input, the question; look, record; unlock, look again.
    assert verbs("t") == "SELECT SELECT SELECT WITH WITH WITH SELECT WITH SELECT SELECT"
    lab.decide("t", work=False)
    # Lock, read, look; begin; load, two steps; record; unlock, look again.
    assert verbs("t") == "SELECT SELECT SELECT WITH SELECT WITH WITH WITH SELECT SELECT"
    assert lab.log("t") == ["yes", "paid"]


@CALLS
def test_no_node_begins_before_the_step_before_it_is_saved(lab, call):
    def audit(state):
        return {"value": lab.state("t")}

    def first(state):
        return {"log": [lab.state("t")]}

    lab.configure(in_turn(first, audit), call)
    lab.start("the input", thread_id="t")
    before_first = {"log": [], "value": "the input"}
    assert lab.state("t")["value"] == {"log": [before_first], "value": "the input"}


@CALLS
@pytest.mark.parametrize("delay", [0, 10 * run.LINGER])
def test_an_output_is_saved_while_its_sibling_still_runs(lab, call, delay):
    def quick(state):
        time.sleep(delay)
        return {"log": ["quick"]}

    def slow(state):
        eventually(lambda: lab.saver.conn.execute(SAVED_LOGS).fetchall())

    lab.configure(side_by_side(quick, slow), call)
    assert lab.thread(lab.start()).status == "finished"


@CALLS
def test_a_checkpoint_that_postgres_refuses_does_not_make_its_node_run_again(lab, call):
    calls = []

    def pay(state):
        calls.append("pay")
        return {"value": "jsonb takes no \0"}

    lab.configure(in_turn(ask, pay), YES_OR_NO + call)
    thread_id = lab.decide(lab.start()).thread_id
    assert lab.thread(thread_id).status == "failed"
    threads.retry(thread_id, actor=lab.actor("admin"), reason="Once more.")
    lab.work()
    assert calls == ["pay"]


@CALLS
@pytest.mark.parametrize("width", [3, drafts.MOST_MERGED])
def test_a_wide_step_saves_what_the_stock_saver_would(lab, call, width, monkeypatch):
    monkeypatch.setattr(run, "LINGER", 60)

    def numbered(number):
        def node(state):
            return {"log": [number]}

        node.__name__ = f"node_{number:02}"
        return node

    def stored(thread_id):
        history = lab.theirs().get_state_history({"configurable": {"thread_id": thread_id}})
        return [(one.values, [task.result for task in one.tasks]) for one in history]

    lab.configure(side_by_side(*map(numbered, range(width))), call)
    assert stored(lab.start()) == stored(lab.elsewhere({"value": "ok?"}))


def test_a_write_replaces_one_that_still_lingers(lab):
    lab.configure()
    config = lab.saver.get_tuple({"configurable": {"thread_id": lab.start()}}).config
    saver = run.RunSaver(None, None)
    saver.put_writes(config, [(RESUME, ["first"])], "task")
    saver.put_writes(config, [(RESUME, ["first", "second"])], "task")
    assert ("task", RESUME, ["first", "second"]) in saver.get_tuple(config).pending_writes


def test_a_run_can_list_checkpoints_of_an_older_format(lab):
    lab.configure()
    config = {"configurable": {"thread_id": lab.start()}}
    lab.saver.conn.execute("""UPDATE checkpoints SET checkpoint = checkpoint || '{"v": 3}'""")
    assert list(run.RunSaver(None, None).list(config)) == list(lab.saver.list(config))


def test_parallel_nodes_give_back_the_connections_that_they_took(lab):
    together, taken = threading.Barrier(2), []

    def left(state):
        together.wait()
        Thread.objects.count()
        taken.append(connections["default"])

    def right(state):
        left(state)

    lab.configure(side_by_side(left, right))
    lab.start()
    assert [one.connection for one in taken] == [None, None]
