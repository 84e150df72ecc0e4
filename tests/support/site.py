"""A real `reviewdash serve`, for tests, benchmarks and chaos runs. Needs no pytest or Django.

    with Site(folder, config, files={"graph.py": source}, database_url=url).start() as site:
        api = site.api(site.add_user("reviewer", "requester", "reviewer"))
        api.post("/runs?wait=60", json={"graph": "refunds", "thread_id": "a", "input": {}})

In a test, the `make_site` fixture supplies the folder and the database, and closes the site.
"""

import hashlib
import os
import secrets
import signal
import subprocess
from functools import cache
from pathlib import Path

import httpx
import psycopg
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from reviewdash.postgres import PrivatePostgres
from tests.support.processes import (
    PATIENCE,
    REVIEWDASH,
    Process,
    clean_environment,
    eventually,
    free_port,
)

__all__ = ["PASSWORD", "REPOSITORY", "Site", "eventually"]

REPOSITORY = Path(__file__).parents[2]
PASSWORD = "correct horse battery"


class Site:
    program = REVIEWDASH

    def __init__(self, folder, config="", *, files=None, env=None, database_url=None):
        """`config` is reviewdash.toml's text, or its Path. With no URL, Postgres is private."""
        self.folder = Path(folder)
        self.home = self.folder / ".reviewdash"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.database_url = database_url or PrivatePostgres(self.home).url()
        self.env = clean_environment()
        if database_url:
            self.env["DATABASE_URL"] = database_url
        if isinstance(config, Path):
            self.env["REVIEWDASH_CONFIG"], config = str(config), ""
        self.env |= env or {}
        for name, text in {"reviewdash.toml": config, **(files or {})}.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.server = None
        self._processes = []
        self._clients = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    # Processes

    def start(self, *options, command="serve"):
        """Serve, again on the same port if it was stopped. The worker may still be loading."""
        announced = self.log().count("is serving")
        self.server = self.spawn(command, "--port", str(self.port), *options)
        eventually(
            lambda: self.log().count("is serving") > announced or self.server.poll() is not None,
            timeout=3 * PATIENCE,
        )
        assert self.server.poll() is None, self.log()
        return self

    def stop(self):
        return self.server.stop()

    def crash(self):
        self.server.crash()

    def kill(self, name, how=signal.SIGKILL):
        """Signal the server's "web" or "worker" process. `serve` starts a dead one again."""
        pid = eventually(lambda: self.server.child(name))
        os.kill(pid, how)
        return pid

    def start_worker(self, *options):
        return self.spawn("worker", *options, env={"REVIEWDASH_URL": self.url})

    def spawn(self, *arguments, env=None):
        process = Process(
            [*self.program, *arguments],
            log=self.folder / "log",
            cwd=self.folder,
            env={**(env or {}), **self.env},
        )
        self._processes.append(process)
        return process

    def run(self, *arguments, stdin="", check=True):
        """Run a command to its end."""
        result = subprocess.run(
            [*self.program, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=self.env,
            timeout=3 * PATIENCE,
            check=False,
        )
        assert not (check and result.returncode), result.stderr
        return result

    def log(self):
        """What its long-running processes have written."""
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def close(self):
        for client in self._clients:
            client.close()
        for process in self._processes:
            process.crash()
        for data in self.home.glob("**/postgres.alive"):
            PrivatePostgres(data.parent).stop()

    # Data. People are inserted directly, because a command takes a second to start.

    def sql(self, query, params=None):
        """Rows of a query, which sees the dashboard's tables and the checkpoint tables."""
        path = "-c search_path=reviewdash,public"
        with psycopg.connect(self.database_url, autocommit=True, options=path) as conn:
            cursor = conn.execute(query, params)
            return cursor.fetchall() if cursor.description else None

    def add_user(self, name, *roles, groups=(), email=""):
        """Someone whose password is PASSWORD. With no roles, the name is taken for one."""
        self.sql(
            """
            INSERT INTO approvals_user
                (username, password, roles, groups, email, name, is_active, date_joined)
            VALUES (%s, %s, %s, %s, %s, '', true, now())
            """,
            [name, _password_hash(), list(roles or [name]), list(groups), email],
        )
        return name

    def token(self, name):
        secret = f"rd_{secrets.token_urlsafe(32)}"
        self.sql(
            """
            INSERT INTO approvals_token (user_id, prefix, digest, name, read_only, created_at)
            VALUES ((SELECT id FROM approvals_user WHERE username = %s), %s, %s, '', false, now())
            """,
            [name, secret[:9], hashlib.sha256(secret.encode()).hexdigest()],
        )
        return secret

    # HTTP

    def api(self, name):
        """An httpx client under /api/v1, with a new token of that user."""
        return self.client("/api/v1", headers={"Authorization": f"Bearer {self.token(name)}"})

    def client(self, prefix="", **options):
        options = {"timeout": PATIENCE, "trust_env": False, **options}
        self._clients.append(httpx.Client(base_url=self.url + prefix, **options))
        return self._clients[-1]

    def signed_in(self, name, password=PASSWORD):
        """An httpx client with that user's session."""
        client = self.client()
        client.get("/accounts/login/")
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        response = client.post("/accounts/login/", data={"login": name, "password": password})
        assert response.status_code == 302, response.text
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        return client


@cache
def _password_hash():
    return PBKDF2PasswordHasher().encode(PASSWORD, secrets.token_hex(16))
