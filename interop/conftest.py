"""Real programs on both sides. `make interop` installs them and runs these."""

import os
import shutil

import pytest

from tests.conftest import cluster, postgres  # noqa: F401
from tests.support.processes import eventually
from tests.support.site import REPOSITORY, Site


class Desk:
    """A site as its people use it."""

    def __init__(self, site):
        self.site = site
        site.add_user("shop", "requester")
        self.shop = site.api("shop")
        self.reviewer = site.api(site.add_user("reviewer", "reviewer", "manager"))

    def approvals(self, thread_id, status=""):
        query = {"thread_id": thread_id, "status": status}
        return self.reviewer.get("/approvals", params=query).json()["items"]

    def pending(self, thread_id, count=1):
        """Once there are that many, the smallest amount first."""
        eventually(lambda: len(self.approvals(thread_id, "pending")) == count)
        found = self.approvals(thread_id, "pending")
        return sorted(found, key=lambda one: float(one["fields"].get("amount", 0)))

    def decide(self, approval, action="approve", *, wait=60, **more):
        path = f"/approvals/{approval['id']}/decision?wait={wait}"
        return self.reviewer.post(path, json={"action": action, **more}).raise_for_status().json()

    def thread(self, thread_id):
        return self.reviewer.get(f"/threads/{thread_id}").json()

    def reaches(self, thread_id, status):
        return eventually(lambda: self.thread(thread_id).get("status") == status)

    def fates(self, thread_id):
        return sorted((one["status"], one["delivery"] or "") for one in self.approvals(thread_id))

    def problem(self, graph):
        return self.site.sql("SELECT problem FROM approvals_graph WHERE name = %s", [graph])[0][0]


@pytest.fixture(scope="module")
def make_desk(cluster, tmp_path_factory):  # noqa: F811
    sites = []

    def make(config, **options):
        folder = tmp_path_factory.mktemp("site")
        sites.append(Site(folder, config, database_url=cluster.new_database(), **options))
        return Desk(sites[-1].start())

    yield make
    for site in sites:
        site.close()
        print(site.log())  # noqa: T201 - pytest shows it if a test failed


@pytest.fixture(scope="session")
def node():
    path = os.pathsep.join([str(REPOSITORY / ".venv/node/bin"), os.environ["PATH"]])
    found = shutil.which("node", path=path)
    assert found, "Node.js is not installed: run `make interop`."
    return found
