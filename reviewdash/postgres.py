"""A private Postgres under the home, run from the machine's own binaries.

It listens only on a Unix socket in a 0700 folder. Any number of processes may use it at once:
the first one in starts it and the last one out stops it.
"""

import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from reviewdash.environment import make_home
from reviewdash.errors import SetupError

USER = "postgres"
DATABASE = "postgres"
PATIENCE = 120  # seconds; recovery after a crash can be slow
LAUNCHES = 3
INSTALLATIONS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def find_binaries(version: str | None = None) -> Path:
    """The folder of a Postgres installation, of that major version if one is given."""
    folders = [Path(found).resolve().parent] if (found := shutil.which("initdb")) else []
    for pattern in INSTALLATIONS:
        folders += sorted(Path("/").glob(pattern), reverse=True)
    folders.append(Path(sys.prefix, "postgres", "bin"))  # where `make` puts one without root
    for folder in folders:
        if (folder / "postgres").exists() and (version is None or _is_version(folder, version)):
            return folder
    wanted = f"Postgres {version}, which wrote the private database," if version else "Postgres"
    raise SetupError(f"{wanted} is not installed: install it, or set DATABASE_URL.")


def _is_version(folder: Path, major: str) -> bool:
    banner = subprocess.check_output([folder / "postgres", "--version"], text=True)
    return f"(PostgreSQL) {major}." in banner


class PrivatePostgres:
    def __init__(self, home: Path, settings: Mapping[str, str] | None = None) -> None:
        self.home = home.resolve()
        self.data = self.home / "postgres"
        self.log = self.home / "postgres.log"
        # A socket's path holds about 100 bytes, so it cannot be under the home.
        digest = hashlib.sha256(os.fsencode(self.home)).hexdigest()[:16]
        self.sockets = Path("/tmp", f"reviewdash-{digest}")  # noqa: S108
        self.settings = {
            "listen_addresses": "",
            "port": "5432",
            "unix_socket_directories": str(self.sockets),
            "max_connections": "300",
            **(settings or {}),
        }
        self._child: subprocess.Popen[bytes] | None = None

    def url(self, database: str = DATABASE) -> str:
        return f"postgresql://{USER}@{quote(str(self.sockets), safe='')}:5432/{database}"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep it running for the length of the block."""
        entered_by = os.getpid()
        with self._open("postgres.users") as users:
            try:
                with self._exclusively():
                    fcntl.flock(users, fcntl.LOCK_SH)
                self.start()
                yield
            finally:
                if os.getpid() == entered_by:  # a forked child shares the lock, and must leave it
                    self._leave(users)

    def start(self) -> None:
        """Return once it accepts connections, having created and started it if need be."""
        with self._exclusively():
            if not self.data.exists():
                self._create()
            deadline = time.monotonic() + PATIENCE
            launches = 0
            while not (self.pid() and self._status()[-1] == "ready"):
                stopped = not self._has_processes()
                if (stopped and launches == LAUNCHES) or time.monotonic() > deadline:
                    raise SetupError(f"The private Postgres did not start: see {self.log}.")
                if stopped:
                    launches += 1
                    self._launch()
                time.sleep(0.02)

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """SIGINT is Postgres's fast, clean shutdown."""
        if pid := self.pid():
            os.kill(pid, how)
        deadline = time.monotonic() + PATIENCE
        while self._has_processes() and time.monotonic() < deadline:
            time.sleep(0.02)
        if self._child:
            self._child.wait(PATIENCE)
        shutil.rmtree(self.sockets, ignore_errors=True)

    def pid(self) -> int | None:
        """The server's process id, if it is running."""
        if self._child:
            self._child.poll()  # or one that has died would linger, and seem alive
        with suppress(ValueError, ProcessLookupError):
            if self._has_processes():
                pid = int(self._status()[0])
                os.kill(pid, 0)
                return pid
        return None

    def _has_processes(self) -> bool:
        # All of Postgres's processes inherit this lock. Unlike a pid file, it ends with them.
        with self._open("postgres.alive") as alive:
            return not _try_lock(alive, fcntl.LOCK_SH)

    def _leave(self, users: IO[str]) -> None:
        with self._exclusively():
            fcntl.flock(users, fcntl.LOCK_UN)
            if _try_lock(users, fcntl.LOCK_EX):
                self.stop()
                fcntl.flock(users, fcntl.LOCK_UN)

    def _open(self, name: str) -> IO[str]:
        try:
            make_home(self.home)
            return (self.home / name).open("a")
        except OSError as error:
            raise SetupError(f"Cannot keep a database in {self.home}: {error.strerror}.") from None

    def _status(self) -> list[str]:
        with suppress(FileNotFoundError):
            return (self.data / "postmaster.pid").read_text().split() or [""]
        return [""]

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        with self._open("postgres.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _create(self) -> None:
        draft = self.home / "postgres.new"  # an interrupted initdb must not pass for a database
        shutil.rmtree(draft, ignore_errors=True)
        _make_private(draft)
        options = [f"--username={USER}", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
        if sys.platform == "darwin":
            options[-1] = "--locale=en_US.UTF-8"
        if self.settings.get("fsync") == "off":
            options.append("--no-sync")
        if self._spawn(find_binaries() / "initdb", draft, options).wait():
            raise SetupError(f"The private Postgres could not be created: see {self.log}.")
        draft.rename(self.data)

    def _launch(self) -> None:
        binaries = find_binaries((self.data / "PG_VERSION").read_text().strip())
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        with self._open("postgres.alive") as alive:
            fcntl.flock(alive, fcntl.LOCK_EX)
            # No server holds the lock, so these are left from a crash, and the process id in
            # them may by now be another program's.
            _make_private(self.sockets)
            (self.data / "postmaster.pid").unlink(missing_ok=True)
            (self.sockets / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
            self._child = self._spawn(binaries / "postgres", self.data, options, alive.fileno())

    def _spawn(
        self, program: Path, data: Path, options: list[str], *inherited: int
    ) -> subprocess.Popen[bytes]:
        account = _account()
        folder = os.open(data, os.O_RDONLY)
        # Root's stand-in may not be allowed through the folders above the home, such as /root.
        path = f"/proc/self/fd/{folder}" if account and sys.platform == "linux" else data
        try:
            with self.log.open("ab") as log:
                return subprocess.Popen(
                    [program, "-D", path, *options],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env={"PATH": os.defpath, "LC_ALL": "C"},
                    pass_fds=[folder, *inherited],
                    start_new_session=True,  # Ctrl-C must reach it last, after its users
                    user=account and account.pw_uid,
                    group=account and account.pw_gid,
                    extra_groups=account and [],
                )
        except OSError as error:
            raise SetupError(f"Cannot run {program}: {error.strerror}.") from None
        finally:
            os.close(folder)


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _account() -> pwd.struct_passwd | None:
    """Postgres will not run as root, so root runs it as someone else."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def _make_private(folder: Path) -> None:
    account = _account()
    owner = account.pw_uid if account else os.geteuid()
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid not in {owner, os.geteuid()}:
        raise SetupError(
            f"{folder} belongs to another user, so the private Postgres cannot use it."
        )
    folder.chmod(0o700)
    if account:
        os.chown(folder, account.pw_uid, account.pw_gid)
