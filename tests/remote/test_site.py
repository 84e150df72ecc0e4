"""What people see of graphs elsewhere, and what the site's real processes do with them."""

import threading

from tests.remote.conftest import try_again
from tests.support.lab import YES_OR_NO
from tests.support.processes import eventually
from tests.support.receiver import SECRET, serving

LOCAL = """
from tests.support.lab import ask, in_turn
graph = in_turn(ask)
"""


def test_the_admin_shows_that_a_server_refuses_the_key(lab, hosted, server, client):
    hosted.start()
    server.before = lambda request: 401
    lab.decide("t")
    client.force_login(lab.person("admin"))
    assert "The server refuses the API key" in client.get("/admin/").text


def test_the_page_says_why_a_decision_waits_and_claims_no_finished_run(lab, program, client):
    program.report()
    program.turns = [503]
    page = lab.decide("t").get_absolute_url()
    client.force_login(lab.person("reviewer"))
    assert "The receiver answered 503" in client.get(page).text
    try_again(lab)
    assert "asks nothing more" in client.get(page).text


def test_a_receiver_that_hangs_holds_up_no_other_graph(make_site):
    calls, gate = [], threading.Event()

    def hang(request):
        calls.append(request.body())
        gate.wait(300)

    with serving(hang) as url:
        shop = f'[graphs.shop]\ncallback = "{url}"\nsecret_env = "SHOP_SECRET"\n{YES_OR_NO}'
        config = f'{shop}[graphs.local]\npath = "local.py:graph"\n{YES_OR_NO}'
        env = {"SHOP_SECRET": SECRET, "REVIEWDASH_CONCURRENCY": "1"}
        site = make_site(config, files={"local.py": LOCAL}, env=env).start()
        requester, reviewer = (site.api(site.add_user(role)) for role in ("requester", "reviewer"))
        try:
            for number in range(30):
                question = {"graph": "shop", "thread_id": str(number), "interrupt_id": "i"}
                reported = requester.post("/approvals", json={**question, "payload": 1}).json()
                path = f"/approvals/{reported['items'][0]['id']}/decision"
                reviewer.post(path, json={"action": "approve"}).raise_for_status()
            eventually(lambda: len(calls) >= 8)

            run = {"graph": "local", "thread_id": "t", "input": {}}
            assert requester.post("/runs?wait=60", json=run).json()["status"] == "paused"
            assert len(calls) < 30
        finally:
            gate.set()
