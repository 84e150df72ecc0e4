"""On real processes: backup and restore, a worker's deadlines, and detaching."""

import subprocess
from contextlib import closing

import psycopg
import pytest
from django.core.management import call_command
from langgraph.checkpoint.postgres import PostgresSaver

from approvals import rows
from approvals.errors import Conflict
from approvals.management.commands import detach
from approvals.runtime import triggers
from reviewdash import db
from reviewdash.postgres import find_binaries
from tests.support.lab import YES_OR_NO, ask, in_turn
from tests.support.site import eventually

CONFIG = f'[graphs.main]\npath = "graph.py:graph"\nthread_prefix = "t-"\n{YES_OR_NO}'
GRAPH = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import StateGraph
from langgraph.types import interrupt

class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    value: object

def ask(state):
    return {"log": [interrupt(state["value"])]}

graph = StateGraph(State).add_node(ask).set_entry_point("ask")
"""
TRIGGERS = f"SELECT count(*) FROM pg_trigger WHERE tgname = '{triggers.TRIGGER}'"


def run(program, *arguments):
    subprocess.run([find_binaries() / program, *arguments], check=True)


def theirs(site, thread_id, given=None):
    """Start a run as another program would, if there is an input, and return the thread's log."""
    with PostgresSaver.from_conn_string(site.database_url) as saver:
        graph, config = in_turn(ask, checkpointer=saver), {"configurable": {"thread_id": thread_id}}
        if given:
            graph.invoke(given, config)
        return graph.get_state(config).values["log"]


def approve(api, thread_id, wait):
    query = {"thread_id": thread_id}
    (approval,) = eventually(lambda: api.get("/approvals", params=query).json()["items"])
    url = f"/approvals/{approval['id']}/decision?wait={wait}"
    api.post(url, json={"action": "approve"}).raise_for_status()


def test_a_dump_restored_elsewhere_decides_finishes_and_discovers(make_site, cluster, tmp_path):
    first = make_site(CONFIG, files={"graph.py": GRAPH}).start()
    token = first.token(first.add_user("reviewer"))
    headers = {"Authorization": f"Bearer {token}"}
    for thread_id in ("t-paused", "t-queued"):
        theirs(first, thread_id, {"value": "ok?"})
    eventually(lambda: first.sql("SELECT count(*) FROM approvals_approval") == [(2,)])
    first.stop()
    approve(first.start("--no-worker").client("/api/v1", headers=headers), "t-queued", wait=0)
    dump, elsewhere = tmp_path / "dump", cluster.new_database(migrated=False)

    run("pg_dump", "--format=custom", f"--file={dump}", first.database_url)
    first.stop()
    run("pg_restore", "--single-transaction", "--no-owner", f"--dbname={elsewhere}", dump)

    second = make_site(CONFIG, files={"graph.py": GRAPH}, database_url=elsewhere)
    assert second.sql(TRIGGERS) == [(2,)]
    api = second.start().client("/api/v1", headers=headers)
    approve(api, "t-paused", wait=60)
    theirs(second, "t-new", {"value": "ok?"})
    approve(api, "t-new", wait=60)
    eventually(
        lambda: second.sql("SELECT DISTINCT status FROM approvals_thread") == [("finished",)]
    )
    assert [theirs(second, name) for name in ("t-paused", "t-queued", "t-new")] == [["yes"]] * 3
    second.run("audit", "verify")
    with pytest.raises(psycopg.Error, match="append-only"):
        second.sql("DELETE FROM approvals_event")


def test_a_running_worker_rejects_at_the_deadline(make_site):
    config = CONFIG + 'deadline = "1s"\non_deadline = "reject"\n'
    site = make_site(config, files={"graph.py": GRAPH}).start()
    body = {"graph": "main", "thread_id": "t-1", "input": {"value": "ok?"}}
    site.api(site.add_user("requester")).post("/runs?wait=60", json=body).raise_for_status()
    eventually(lambda: theirs(site, "t-1") == ["no"])
    assert site.sql("SELECT note FROM approvals_approval") == [("Auto-rejected after 1 second",)]


def test_a_dump_of_the_checkpoints_alone_loses_only_the_triggers(make_site, cluster, tmp_path):
    first = make_site()
    first.sql(triggers.FUNCTION)
    for table in triggers.TABLES:
        first.sql(triggers.CREATE.format(table=table))
    theirs(first, "t-1", {"value": "ok?", "log": ["kept"]})
    dump, second = tmp_path / "dump", make_site(database_url=cluster.new_database(migrated=False))

    run("pg_dump", "-Fc", "--exclude-schema=reviewdash", f"--file={dump}", first.database_url)
    with pytest.raises(subprocess.CalledProcessError):
        run("pg_restore", f"--dbname={second.database_url}", dump)

    assert (theirs(second, "t-1"), second.sql(TRIGGERS)) == (["kept"], [(0,)])
    first.sql("DROP SCHEMA reviewdash CASCADE")
    assert (theirs(first, "t-1"), first.sql(TRIGGERS)) == (["kept"], [(0,)])


def test_detach_removes_the_triggers_and_other_programs_write_on(lab, capsys):
    lab.configure()
    assert triggers.install()
    for _ in range(2):
        call_command("detach")
    assert rows.query(TRIGGERS) == [(0,)]
    assert "triggers = false" in capsys.readouterr().out
    assert lab.ask_about("ok?").is_pending


def test_detach_gives_way_to_a_long_transaction(lab, monkeypatch):
    monkeypatch.setattr(detach, "TRIES", 2)
    assert triggers.install()
    with closing(db.connect()) as other, other.transaction():
        other.execute("SELECT FROM checkpoints")
        with pytest.raises(Conflict, match="long transaction"):
            call_command("detach")
    triggers.remove()
