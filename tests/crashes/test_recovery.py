"""What a worker makes of runs that died, overran or cannot be recorded."""

import asyncio
import sys
import threading
from contextlib import closing, suppress

import pytest
from django.db import connection
from langgraph.types import interrupt

from approvals import jobs, rows
from approvals.models import Thread
from approvals.runtime.local import LocalRuntime
from approvals.services import questions, runs, threads, troubles
from approvals.worker import locks, sweeping, tending
from approvals.worker.outages import OUTAGES
from reviewdash import db
from tests.support.lab import YES_OR_NO, ask, in_turn, side_by_side
from tests.support.processes import PATIENCE, eventually

IDEMPOTENT = YES_OR_NO + "idempotent = true"
LOCK_HOLDER = "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory'"


def crash(lab):
    """From within a node: its worker loses the connection, and the lock with it."""
    lab.saver.conn.execute(LOCK_HOLDER)


def work_until_crashed(lab):
    with suppress(*OUTAGES):
        lab.work()
    connection.close()


def crashing_once(lab, calls):
    def pay(state):
        calls.append("pay")
        if len(calls) == 1:
            crash(lab)

    return pay


def queued_jobs():
    return rows.query("DELETE FROM procrastinate_jobs RETURNING queue_name, priority")


def test_a_death_inside_a_node_names_it_and_waits_for_an_admin(lab, admin):
    calls = []
    lab.configure(in_turn(ask, crashing_once(lab, calls)))
    thread_id = lab.decide(lab.start(), work=False).thread_id
    work_until_crashed(lab)
    lab.work()
    assert lab.thread(thread_id).error.startswith("The worker stopped while running pay,")
    assert lab.thread(thread_id).approvals.get().delivery == "delivered"
    assert calls == ["pay"]
    admin(threads.retry, thread_id)
    assert (lab.thread(thread_id).status, calls) == ("finished", ["pay", "pay"])


def test_a_look_settles_a_death_and_puts_the_run_at_the_front(lab):
    calls = []
    lab.configure(in_turn(ask, crashing_once(lab, calls)), IDEMPOTENT)
    thread_id = lab.decide(lab.start(), work=False).thread_id
    work_until_crashed(lab)
    for _ in range(2):
        sweeping.sweep(lab.runtimes)
    assert [job for job in queued_jobs() if job[1]] == [(jobs.LOOKS, 1)]
    tending.tend(thread_id, lab.runtimes, may_run=False)
    sweeping.sweep(lab.runtimes)
    assert (queued_jobs(), calls) == ([(jobs.RUNS, 1)], ["pay"])
    lab.work()
    assert lab.events(thread_id)[-2:] == ["thread.recovered", "thread.finished"]
    assert lab.events(thread_id).count("thread.recovered") == 1


@pytest.mark.parametrize("asks_itself", [False, True])
def test_a_node_that_always_kills_its_worker_is_given_up(lab, asks_itself):
    calls = []

    def pay(state):
        if asks_itself:
            interrupt("ok?")
        calls.append(crash(lab))

    lab.configure(in_turn(pay) if asks_itself else in_turn(ask, pay), IDEMPOTENT)
    thread_id = lab.decide(lab.start(), work=False).thread_id
    for _ in range(2 * troubles.MOST_ATTEMPTS):
        work_until_crashed(lab)
    assert lab.thread(thread_id).error == f"{troubles.NO_HEADWAY} It was running pay."
    assert 1 < len(calls) <= troubles.MOST_ATTEMPTS


def test_a_death_in_the_retry_of_a_sibling_is_not_taken_for_a_pause(lab):
    calls = []

    def pay(state):
        calls.append("pay")
        if len(calls) == 1:
            eventually(lambda: lab.saver.get_tuple(config).pending_writes)
            raise ValueError("the bank is shut")
        crash(lab)

    config = {"configurable": {"thread_id": "t-a"}}
    lab.configure(side_by_side(ask, pay))
    lab.start(thread_id="t-a")
    threads.retry("t-a", actor=lab.actor("admin"), reason="It has opened.")
    work_until_crashed(lab)
    lab.work()
    assert (lab.thread("t-a").status, len(calls)) == ("failed", 2)


def test_a_start_that_never_reached_the_graph_keeps_its_input_for_the_retry(lab, admin):
    lab.configure()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalRuntime, "_provisions", lambda *_: 1 / 0)
        thread_id = lab.start("the input")
    assert "could not be made: ZeroDivisionError" in lab.thread(thread_id).error
    admin(threads.retry, thread_id)
    assert lab.approval(thread_id).interrupt.payload == "the input"
    assert lab.thread(thread_id).input is None


@pytest.mark.parametrize("kind", ["sync", "async", "subgraph"])
def test_a_run_past_its_time_limit_fails_and_saves_nothing_afterwards(lab, kind):
    release, ended = threading.Event(), threading.Event()

    def slow(state):
        release.wait(PATIENCE)
        return {"log": ["late"]}

    async def slow_async(state):
        try:
            await asyncio.sleep(PATIENCE)
        finally:
            ended.set()

    def around(state):
        try:
            return slow(state) if kind == "sync" else in_turn(slow).invoke({})
        finally:
            ended.set()

    node = slow_async if kind == "async" else around
    lab.configure(in_turn(ask, node))
    thread_id = lab.start()
    lab.configure(in_turn(ask, node), YES_OR_NO + 'time_limit = "2s"')
    lab.decide(thread_id)
    written = rows.query("SELECT count(*) FROM checkpoint_writes")
    release.set()
    assert ended.wait(PATIENCE)
    assert lab.thread(thread_id).error == f"{node.__name__} ran past the time limit of 2 seconds."
    assert rows.query("SELECT count(*) FROM checkpoint_writes") == written


def test_a_node_that_outlives_its_failed_sibling_saves_nothing_without_the_lock(lab):
    entered, release, ended = threading.Event(), threading.Event(), threading.Event()

    def slow(state):
        entered.set()
        release.wait(PATIENCE)

    def around(state):
        try:
            in_turn(slow, ask).invoke({})
        finally:
            ended.set()

    def broken(state):
        entered.wait(PATIENCE)
        raise ValueError

    lab.configure(side_by_side(around, broken), 'call = "ainvoke"')  # `invoke` would wait.
    assert lab.thread(lab.start()).error == "broken raised ValueError"
    written = rows.query("SELECT count(*) FROM checkpoints")
    release.set()
    assert ended.wait(PATIENCE)
    assert rows.query("SELECT count(*) FROM checkpoints") == written


@pytest.mark.parametrize("error", [SystemExit, KeyboardInterrupt, asyncio.CancelledError])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_node_that_exits_fails_only_its_own_thread(lab, error, is_async):
    def pay(state):
        if state["value"] == "bad":
            raise error

    async def pay_async(state):
        pay(state)

    lab.configure(in_turn(pay_async if is_async else pay, ask), YES_OR_NO + 'time_limit = "20s"')
    thread = lab.thread(lab.start("bad"))
    assert thread.status == "failed"
    assert thread.error.startswith("pay")
    assert "time limit" not in thread.error
    assert lab.thread(lab.start()).status == "paused"


def test_a_thread_that_cannot_be_recorded_fails_once_and_is_not_tried_again(lab, admin, caplog):
    lab.configure()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(questions, "open_interrupt", lambda *_, **__: sys.nothing)
        thread = lab.thread(lab.start())
    assert (thread.status, thread.due_at) == ("failed", None)
    assert "AttributeError" in thread.error
    assert "has no attribute 'nothing'" in caplog.text
    admin(threads.retry, thread.id)
    assert lab.decide(thread.id).delivery == "delivered"


def test_decisions_wait_for_a_graph_that_does_not_load_without_a_job_every_second(lab):
    lab.configure()
    thread_id = lab.start()
    lab.use_config(f'[graphs.main]\npath = "missing.py:graph"\n{YES_OR_NO}')
    assert lab.decide(thread_id).delivery == "queued"
    queued_jobs()
    sweeping.sweep(lab.runtimes)
    assert queued_jobs() == []
    lab.configure()
    sweeping.sweep(lab.runtimes)
    assert queued_jobs() == [(jobs.LOOKS, 0)]
    lab.work()
    assert lab.log(thread_id) == ["yes"]


def test_a_job_that_a_dead_worker_had_taken_needs_nobody(lab):
    lab.configure()
    runs.start("main", "t-a", {"value": 1}, actor=lab.actor("requester"))
    rows.query("UPDATE procrastinate_jobs SET status = 'doing' RETURNING id")
    sweeping.sweep(lab.runtimes)
    assert (jobs.LOOKS, 0) in queued_jobs()
    tending.tend("t-a", lab.runtimes, may_run=False)
    assert (queued_jobs(), Thread.objects.get().attempts) == ([(jobs.RUNS, 0)], 0)


def test_a_worker_frozen_in_the_middle_of_a_statement_is_evicted(lab, settings):
    settings.REVIEWDASH_SILENCE_LIMIT = 1
    lab.configure()
    thread_id = lab.decide(lab.start(), work=False).thread_id
    with closing(db.connect()) as frozen:
        frozen.execute(locks.TRY_LOCK, [thread_id, "1s"])
        frozen.pgconn.enter_pipeline_mode()
        frozen.pgconn.send_query_params(b"SELECT", None)
        frozen.pgconn.send_flush_request()
        frozen.pgconn.flush()

        def is_delivered():
            sweeping.sweep(lab.runtimes)
            lab.work()
            return lab.log(thread_id) == ["yes"]

        eventually(is_delivered)
