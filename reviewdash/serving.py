"""The commands that run other processes."""

import argparse
import errno
import ipaddress
import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NoReturn

from reviewdash import environment
from reviewdash.errors import SetupError
from reviewdash.postgres import PrivatePostgres
from reviewdash.supervisor import Supervisor, say

# What points at real data or real people has no place in the demo.
NOT_FOR_THE_DEMO = (
    *("DATABASE_URL", "PG", "REVIEWDASH_URL", "REVIEWDASH_SECRET_KEY", "REVIEWDASH_PROXIES"),
    *("EMAIL_", "SLACK_", "OIDC_"),
)


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(prog=f"reviewdash {name}", description=description)
        self.add_argument(
            "--port", type=port, default=environment.DEFAULT_PORT, help="default: %(default)s"
        )

    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message[0].upper()}{message[1:]}.")


def port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)


def serve(arguments: Sequence[str]) -> None:
    """Check, migrate, then run the web server and a worker."""
    parser = Parser("serve", serve.__doc__)
    parser.add_argument("--host", default=environment.DEFAULT_HOST, help="default: %(default)s")
    parser.add_argument("--no-worker", action="store_true", help="run only the web server")
    options = parser.parse_args(arguments)
    _serve(options.host.strip("[] "), options.port, worker=not options.no_worker)


def demo(arguments: Sequence[str]) -> None:
    """Serve the example graphs, with sample people, open approvals and history."""
    options = Parser("demo", demo.__doc__).parse_args(arguments)
    package = Path(__file__).parent
    examples = package / "examples" if (package / "examples").is_dir() else package.parent
    for name in [name for name in os.environ if name.startswith(NOT_FOR_THE_DEMO)]:
        del os.environ[name]
    os.environ["REVIEWDASH_CONFIG"] = str(examples / "reviewdash.toml")
    environment.make_home(environment.home())
    os.environ["REVIEWDASH_HOME"] = str(environment.home() / "demo")
    _serve(environment.DEFAULT_HOST, options.port, worker=True, seed=True)


def web(arguments: Sequence[str]) -> None:
    """The web child of `serve`."""
    from reviewdash.web import WebServer

    with _private_postgres():  # so that it is stopped even if the supervisor has been killed
        WebServer(int(arguments[0]), environment.web_processes()).run()


def _serve(host: str, port: int, *, worker: bool, seed: bool = False) -> None:
    # A bad value must stop us here, and not a child over and over.
    environment.web_processes()
    environment.concurrency()
    with _listen(host, port) as listener:
        url = os.environ["REVIEWDASH_URL"] = _url(host, listener)
        with _private_postgres() as postgres, Supervisor() as supervisor:
            if seed:
                say("Setting up the demo. The first time, this runs its graphs to make a history.")
            supervisor.run("prepare")
            if seed:
                supervisor.run("seed_demo")
            supervisor.start("web", str(listener.fileno()), descriptors=[listener.fileno()])
            if worker:
                supervisor.start("worker")
            threading.Thread(target=_announce, args=[listener, url], daemon=True).start()
            supervisor.watch(lambda: _revive(postgres))


def _listen(host: str, port: int) -> socket.socket:
    """Held here, so that requests wait while the web process is started again."""
    deadline = time.monotonic() + 2  # a server that was just killed may still be letting go
    while True:
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            _require_durable_home(str(address[0]))
            return socket.create_server(address, family=family, backlog=2048)
        except UnicodeError:
            raise SetupError(f"Cannot listen on {host}: it is not a host name.") from None
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                cause = (error.strerror or str(error)).partition(" (")[0].lower()
                raise SetupError(f"Cannot listen on {host} port {port}: {cause}.") from None
        if time.monotonic() > deadline:
            raise SetupError(f"Port {port} is already in use: choose another with --port.")
        time.sleep(0.1)


def _require_durable_home(address: str) -> None:
    chosen = environment.database_url() or os.environ.get("REVIEWDASH_HOME", "").strip()
    if not chosen and not ipaddress.ip_address(address).is_loopback:
        raise SetupError(
            "To serve beyond this machine, set DATABASE_URL, or set REVIEWDASH_HOME to a folder "
            "that outlives a redeploy, so that the audit log cannot be lost."
        )


def _url(host: str, listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    everywhere = ipaddress.ip_address(address).is_unspecified
    return environment.url(socket.gethostname().lower() if everywhere else host, port)


@contextmanager
def _private_postgres() -> Iterator[PrivatePostgres | None]:
    if environment.database_url():
        yield None
        return
    postgres = PrivatePostgres(environment.home())
    with postgres.running():
        yield postgres


def _revive(postgres: PrivatePostgres | None) -> None:
    if postgres and not postgres.pid():
        say("The private Postgres stopped, and will be started again.")
        postgres.start()


def _announce(listener: socket.socket, url: str) -> None:
    """Print the address once it answers."""
    connection = HTTPConnection(*listener.getsockname()[:2])
    with closing(connection), suppress(OSError, HTTPException):
        connection.request("GET", "/healthz")
        connection.getresponse()
        print(f"reviewdash is serving {url} (Ctrl-C stops it)", flush=True)  # noqa: T201
