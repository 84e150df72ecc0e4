import os
import signal
import socket

import pytest

from reviewdash.postgres import PrivatePostgres
from tests.plumbing.helpers import printed_passwords, statuses
from tests.support.processes import PATIENCE, eventually


def test_the_demo_keeps_to_its_own_data_and_finds_it_again(make_site):
    with socket.create_server(("127.0.0.1", 0)) as production:
        production.setblocking(False)
        url = f"postgresql://app@127.0.0.1:{production.getsockname()[1]}/app"
        site = make_site("not even TOML", database_url=url)
        postgres = PrivatePostgres(site.home / "demo")
        site.database_url = postgres.url()

        first = printed_passwords(site.start(command="demo"))
        threads = statuses(site)
        assert {"paused", "finished"} <= set(threads.values())
        assert {"requester", "reviewer", "manager", "admin"} <= first.keys()
        pending = "FROM approvals_approval WHERE status = 'pending'"
        assert site.sql(f"SELECT title {pending} ORDER BY created_at LIMIT 1") == [
            ("Refund 420.00 to cust_9",)
        ]
        stale = "coalesce(deadline, created_at + interval '7 days') < now()"
        assert site.sql(f"SELECT DISTINCT thread_id {pending} AND {stale}") == [("vendor-1045",)]

        os.killpg(site.server.pid, signal.SIGINT)  # as a terminal does at Ctrl-C
        assert site.server.wait(PATIENCE) == 0
        eventually(lambda: site.server.family() == [])
        assert postgres.pid() is None
        assert "Traceback" not in site.log()

        second = printed_passwords(site.start(command="demo"))
        assert statuses(site).keys() == threads.keys()
        assert not set(first.values()) & set(second.values())
        site.signed_in("reviewer", second["reviewer"])

        with pytest.raises(BlockingIOError):
            production.accept()
