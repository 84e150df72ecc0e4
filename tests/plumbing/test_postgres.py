import os
import signal
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django.db import OperationalError
from django.db.backends.signals import connection_created

from reviewdash.db import base
from reviewdash.db.config import database
from reviewdash.errors import SetupError
from tests.support.database import quick_postgres
from tests.support.processes import eventually


def ask(postgres, query):
    with psycopg.connect(postgres.url(), autocommit=True) as conn:
        cursor = conn.execute(query)
        return cursor.fetchone()[0] if cursor.description else None


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("postgres") / ("a long name with spaces, " * 5) / "hôme"


def test_users_that_arrive_together_share_one_server_and_the_last_stops_it(home):
    everyone_is_in = threading.Barrier(4, timeout=120)

    def use(_):
        postgres = quick_postgres(home)
        with postgres.running():
            everyone_is_in.wait()
            return ask(postgres, "SELECT pg_postmaster_start_time()")

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(use, range(4)))) == 1
    assert quick_postgres(home).pid() is None


def test_it_has_no_tcp_port_and_a_socket_that_only_its_owner_reaches(home):
    postgres = quick_postgres(home)
    with postgres.running():
        assert ask(postgres, "SHOW listen_addresses") == ""
        assert stat.S_IMODE(postgres.sockets.stat().st_mode) == 0o700
        assert ask(postgres, "SELECT upper('é')") == "É"


def test_data_survives_a_crash_whose_process_id_now_belongs_to_another_program(home):
    postgres = quick_postgres(home)
    with postgres.running():
        ask(postgres, "CREATE TABLE kept AS SELECT 7")
        postgres.stop(signal.SIGKILL)
        pid_file = postgres.data / "postmaster.pid"
        pid_file.write_text(f"{os.getpid()}\n" + pid_file.read_text().partition("\n")[2])
        assert postgres.pid() is None

        postgres.start()
        assert ask(postgres, "TABLE kept") == 7


def test_a_server_that_cannot_start_points_to_its_log(home):
    postgres = quick_postgres(home)
    postgres.settings["no_such_setting"] = "1"
    with pytest.raises(SetupError, match=r"did not start: see .*postgres\.log"), postgres.running():
        pass
    assert "no_such_setting" in postgres.log.read_text()


@pytest.fixture
def pooled(home, django_db_blocker, monkeypatch):
    """A Postgres that the test may stop, and a way to get a Django connection to it."""
    postgres = quick_postgres(home)
    unset = {"TIME_ZONE": None, "CONN_MAX_AGE": 0, "CONN_HEALTH_CHECKS": False, "AUTOCOMMIT": True}
    entry = {**unset, **database(postgres.url(), pool_size=8)}

    # Its receivers look the alias up in the settings.
    monkeypatch.setattr(connection_created, "send", lambda **details: None)

    def connect():
        wrapper = base.DatabaseWrapper(entry, alias="restarted")
        wrapper.ensure_connection()
        return wrapper

    with postgres.running(), django_db_blocker.unblock():
        yield postgres, connect
        base.DatabaseWrapper(entry, alias="restarted").close_pool()


def test_the_pool_hands_out_no_connection_from_before_a_restart(pooled):
    postgres, connect = pooled
    for wrapper in [connect() for _ in range(8)]:
        wrapper.close()

    postgres.stop()
    postgres.start()

    for wrapper in [connect() for _ in range(8)]:
        assert wrapper.connection.execute("SHOW reviewdash.own").fetchone() == ("on",)
        wrapper.close()


def test_the_pool_hands_out_the_connection_that_was_last_used(pooled):
    _, connect = pooled
    wrappers = [connect() for _ in range(8)]
    last = wrappers[-1].connection
    for wrapper in wrappers:
        wrapper.close()
    for _ in range(3):
        wrapper = connect()
        assert wrapper.connection is last
        wrapper.close()


def test_in_an_outage_the_pool_gives_the_cause_and_keeps_no_back_off(pooled, monkeypatch):
    monkeypatch.setattr(base, "OUTAGE_PATIENCE", 0.1)
    postgres, connect = pooled
    wrapper = connect()
    wrapper.close()
    postgres.stop()

    with pytest.raises(OperationalError, match="No such file or directory"):
        connect()
    # No attempt is left sleeping, so the next request makes its own.
    eventually(lambda: wrapper.pool.get_stats()["pool_size"] == 0, timeout=30)

    postgres.start()
    connect().close()
