import os
import signal
import socket

import pytest

from reviewdash.postgres import PrivatePostgres
from tests.plumbing.helpers import refusal, statuses
from tests.support.processes import PATIENCE, eventually
from tests.support.site import PASSWORD

SLOW = """
import time
from pathlib import Path

from langgraph.graph import START, StateGraph


def work(state):
    Path("entered").touch()
    while not Path("released").exists():
        time.sleep(0.05)
    return {"done": True}


graph = StateGraph(dict).add_node(work).add_edge(START, "work")
"""


def start(site, thread_id):
    site.run("start", "asks", "--thread-id", thread_id, "--input", '{"amount": 5}')
    eventually(lambda: statuses(site)[thread_id] == "paused")


def test_serve_outlives_each_of_its_parts_and_a_broken_graph(asking_site):
    broken = '[graphs.broken]\npath = "broken.py:graph"\n'
    site = asking_site(broken, {"broken.py": "1 / 0"}, database_url=None).start()
    postgres, client = PrivatePostgres(site.home), site.client()
    start(site, "before")

    killed = {name: site.kill(name) for name in ("web", "worker")}
    os.kill(killed_postgres := postgres.pid(), signal.SIGKILL)

    for name, pid in killed.items():
        eventually(lambda name=name, pid=pid: site.server.child(name) not in {None, pid})
    eventually(lambda: postgres.pid() not in {None, killed_postgres})
    start(site, "after")
    assert client.get("/healthz").status_code == 200

    assert site.stop() == 0
    eventually(lambda: site.server.family() == [])
    assert postgres.pid() is None


def test_nothing_outlives_a_killed_supervisor(asking_site):
    site = asking_site(database_url=None).start()
    start(site, "one")

    site.server.kill()
    site.server.wait()

    eventually(lambda: site.server.family() == [])
    assert PrivatePostgres(site.home).pid() is None


def test_ctrl_c_and_repeated_signals_let_a_running_node_finish(asking_site):
    config = '[graphs.slow]\npath = "slow.py:graph"\n'
    site = asking_site(config, {"slow.py": SLOW}).start()
    site.run("start", "slow", "--thread-id", "one", "--input", "{}")
    eventually((site.folder / "entered").exists)

    os.killpg(site.server.pid, signal.SIGINT)
    eventually(lambda: "Waiting for work in progress" in site.log())
    os.killpg(site.server.pid, signal.SIGTERM)
    (site.folder / "released").touch()

    assert site.server.wait(PATIENCE) == 0
    site.start_worker()
    eventually(lambda: statuses(site) != {"one": "running"})
    assert statuses(site) == {"one": "finished"}


def test_the_web_process_loads_neither_langgraph_nor_a_graph(asking_site):
    site = asking_site()
    worker = site.start_worker()
    start(site, "one")
    assert worker.stop() == 0
    (site.folder / "imported").unlink()
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"  # logs each import
    name = site.start("--no-worker").add_user("all", "requester", "reviewer", "manager", "admin")

    api, browser = site.api(name), site.signed_in(name)
    (approval,) = api.get("/approvals").json()["items"]
    for page in ("/", "/admin/", approval["url"]):
        browser.get(page, follow_redirects=True).raise_for_status()
    api.post(f"/approvals/{approval['id']}/decision", json={"action": "approve"}).raise_for_status()

    assert "approvals.services" in site.log().partition("gunicorn")[2]
    assert "langgraph" not in site.log()
    assert not (site.folder / "imported").exists()


def test_a_body_in_chunks_is_read_and_held_to_the_limit(asking_site):
    site = asking_site().start("--no-worker")
    api = site.api(site.add_user("requester"))
    api.headers["Content-Type"] = "application/json"

    chunks = [b'{"graph": "asks", "thread_id":', b' "one", "input": {}}']
    assert api.post("/runs", content=iter(chunks)).status_code == 202
    assert api.post("/runs", content=iter([b" " * 2**20] * 11)).status_code == 413


def test_a_taken_port_is_named(make_site):
    site = make_site(database_url=None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"Port {port} is already in use" in refusal(site, "serve", "--port", port)
    assert not site.home.exists()


@pytest.mark.parametrize("command", [("serve", "--port", "0"), ("worker",), ("check",)])
def test_an_unreachable_database_is_one_sentence_without_the_password(make_site, command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site = make_site(
            database_url=f"postgresql://app:hush@127.0.0.1:{closed.getsockname()[1]}/app"
        )
        sentence = refusal(site, *command)
    assert sentence.startswith("Cannot reach the database")
    assert "refused" in sentence
    assert "hush" not in sentence


def test_a_bad_config_stops_serve_before_it_changes_anything(make_site, cluster):
    config = '[graphs.asks]\npath = "asks.py:graph"\ndeadlin = "7d"\n'
    site = make_site(config, database_url=cluster.new_database(migrated=False))
    assert "deadlin" in refusal(site, "serve", "--port", "0")
    assert site.sql("SELECT to_regnamespace('reviewdash')") == [(None,)]


def test_serving_beyond_loopback_needs_a_durable_home(make_site):
    site = make_site(database_url=None)
    assert "REVIEWDASH_HOME" in refusal(site, "serve", "--host", "0.0.0.0", "--port", "0")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REVIEWDASH_URL", "review.example.com"),
        ("REVIEWDASH_URL", "https://example.com/review"),
        ("REVIEWDASH_CONCURRENCY", "0"),
        ("REVIEWDASH_POOL_SIZE", "many"),
        ("DATABASE_URL", "mysql://app:hush@localhost/app"),
    ],
)
def test_a_bad_variable_is_named(make_site, name, value):
    sentence = refusal(make_site(env={name: value}), "serve", "--port", "0")
    assert sentence.startswith(name)
    assert "hush" not in sentence


def test_behind_a_proxy_cookies_are_secure_and_each_client_has_its_own_limit(make_site):
    site = make_site(env={"REVIEWDASH_URL": "https://Review.Example.com:443/"})
    site.run("check", "--deploy", "--fail-level", "WARNING")
    site.start("--no-worker").add_user("reviewer")
    proxy = {"Host": "review.example.com", "X-Forwarded-Proto": "https"}
    client = site.client(headers=proxy)

    plain = client.get("/accounts/login/", headers={"X-Forwarded-Proto": "http"})
    assert plain.headers["Location"] == "https://review.example.com/accounts/login/"
    form = client.get("/accounts/login/")
    assert "Secure" in form.headers["Set-Cookie"]
    assert "max-age" in form.headers["Strict-Transport-Security"]

    def sign_in(address, name, password):
        token = form.cookies["csrftoken"]
        headers = {
            "Origin": "https://review.example.com",
            "Cookie": f"csrftoken={token}",
            "X-CSRFToken": token,
            "X-Forwarded-For": address,
        }
        body = {"login": name, "password": password}
        return client.post("/accounts/login/", data=body, headers=headers).status_code

    # The proxy adds the last address. The client chose any before it.
    for guess in range(10):
        assert sign_in(f"198.51.100.{guess}, 192.0.2.1", f"guess-{guess}", "wrong") == 200
    assert sign_in("192.0.2.1", "reviewer", PASSWORD) != 302
    assert sign_in("192.0.2.2", "reviewer", PASSWORD) == 302
