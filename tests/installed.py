"""The package as users get it, away from the checkout.

This installs every dependency, so `make test` leaves it to `.ci/run`.
"""

import re
import subprocess
import sys
import zipfile

import pytest

from tests.plumbing.helpers import printed_passwords, statuses
from tests.support.processes import eventually
from tests.support.site import PASSWORD, REPOSITORY

GRAPH = """
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

def ask(state):
    return {"answer": interrupt("Go on?")}

graph = StateGraph(dict).add_node(ask).add_edge(START, "ask")
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, REPOSITORY], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a user's venv")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def program(request, venv, wheel):
    source = wheel if request.param == "wheel" else f"git+{REPOSITORY.as_uri()}"
    pip = [venv / "bin/python", "-m", "pip", "--quiet"]
    pins = ["--constraint", "constraints.txt"]
    subprocess.run([*pip, "install", *pins, source], cwd=REPOSITORY, check=True)
    yield [venv / "bin/reviewdash"]
    subprocess.run([*pip, "uninstall", "--yes", "reviewdash"], check=True)


def load_with_its_assets(client, path):
    page = client.get(path, follow_redirects=True).raise_for_status()
    assets = re.findall(r'"(/static/[^"]+)"', page.text)
    assert assets
    for asset in assets:
        client.get(asset).raise_for_status()


def test_the_wheel_takes_no_name_that_users_have_for_their_own(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    packages = {name.partition("/")[0] for name in names if ".dist-info/" not in name}
    assert packages == {"reviewdash", "approvals"}
    assert not [name for name in names if "node_modules" in name]


def test_the_demo_runs(make_site, program):
    site = make_site(database_url=None)
    site.program = program
    passwords = printed_passwords(site.start(command="demo"))

    load_with_its_assets(site.signed_in("reviewer", passwords["reviewer"]), "/")
    load_with_its_assets(site.signed_in("admin", passwords["admin"]), "/admin/")
    assert site.stop() == 0


def test_serve_takes_a_users_graph_from_pause_to_finish(make_site, program):
    config = '[graphs.mine]\npath = "agents/mine.py:graph"\napprove = true\nreject = false\n'
    files = {"agents/mine.py": GRAPH, "approvals/__init__.py": "raise ImportError('theirs')"}
    site = make_site(config, files=files, database_url=None)
    site.program = program
    site.run("adduser", "reviewer", "--role", "reviewer", "--password-stdin", stdin=PASSWORD)
    site.start().run("start", "mine", "--thread-id", "one", "--input", "{}")
    api = site.api("reviewer")

    (approval,) = eventually(lambda: api.get("/approvals").json()["items"])
    load_with_its_assets(site.signed_in("reviewer"), approval["url"])
    api.post(f"/approvals/{approval['id']}/decision", json={"action": "approve"}).raise_for_status()

    eventually(lambda: statuses(site) == {"one": "finished"})
    assert site.stop() == 0
