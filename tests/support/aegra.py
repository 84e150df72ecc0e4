"""A real Agent Server, for interop tests and benchmarks. `make aegra` installs it.

with Aegra(folder, {"refunds": "refund.py:graph"}, database_url).start() as server:
    get_sync_client(url=server.url).threads.create()
"""

import json
from pathlib import Path
from urllib.parse import urlencode

import httpx
from psycopg.conninfo import conninfo_to_dict

from tests.support.processes import PATIENCE, Process, clean_environment, eventually, free_port

COMMAND = Path(__file__).parents[2] / ".venv/aegra/bin/aegra"
SETTINGS = {
    "AUTH_TYPE": "noop",
    "OTEL_TARGETS": "",
    "OTEL_CONSOLE_EXPORT": "false",
    "ENV_MODE": "PRODUCTION",
    "REDIS_BROKER_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
}


class Aegra:
    def __init__(self, folder, graphs, database_url, *, env=None, **config):
        """`graphs` maps ids to "file.py:name". `config` is further keys of aegra.json."""
        assert COMMAND.exists(), "Aegra is not installed: run `make aegra`."
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "aegra.json").write_text(json.dumps({"graphs": graphs, **config}))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = clean_environment() | SETTINGS | (env or {})
        self.env["DATABASE_URL"] = _for_asyncpg(database_url)
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.crash()

    def start(self):
        """Return once it serves, again on the same port if it was stopped."""
        self.process = Process(
            [COMMAND, "serve", "--host", "127.0.0.1", "--port", str(self.port), "-c", "aegra.json"],
            log=self.folder / "log",
            cwd=self.folder,
            env=self.env,
        )
        eventually(lambda: self._serves() or self.process.poll() is not None, 3 * PATIENCE)
        assert self.process.poll() is None, self.log()
        return self

    def crash(self):
        if self.process:
            self.process.crash()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def _serves(self):
        try:
            return httpx.get(f"{self.url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False


def _for_asyncpg(url):
    """SQLAlchemy takes the folder of a Unix socket only as a query parameter."""
    parts = conninfo_to_dict(url)
    if not parts.get("host", "").startswith("/"):
        return url
    socket = urlencode({"host": parts["host"], "port": parts.get("port", 5432)}, safe="/")
    return f"postgresql://{parts['user']}@/{parts['dbname']}?{socket}"
