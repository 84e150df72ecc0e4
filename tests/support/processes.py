"""Real `reviewdash` processes, and waiting for what they do."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

REVIEWDASH = [sys.executable, "-P", "-m", "reviewdash"]
PATIENCE = 120  # seconds; only a failing test waits this long
FOREIGN = ("DATABASE_URL", "PG", "REVIEWDASH_", "EMAIL_", "SLACK_", "OIDC_", "LANGSMITH_")


def clean_environment():
    """Ours, less whatever points at a real database or service."""
    return {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}


def eventually(condition, timeout=PATIENCE, *, every=0.05):
    """Call `condition` until it gives something true, and return that. It may assert."""
    deadline = time.monotonic() + timeout
    while True:
        late = time.monotonic() > deadline
        try:
            if result := condition():
                return result
        except AssertionError:
            if late:
                raise
        if late:
            raise AssertionError(f"Still not so after {timeout} s: {condition} gave {result!r}")
        time.sleep(every)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def running_processes():
    """(pid, parent, group, command) of every process but zombies."""
    listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,pgid=,stat=,args="])
    rows = [line.split(None, 4) for line in listing.decode(errors="replace").splitlines()]
    return [(*map(int, row[:3]), row[4]) for row in rows if not row[3].startswith("Z")]


class Process(subprocess.Popen):
    """The leader of a process group, so that it and its children can be told from all others."""

    def __init__(self, command, *, log, **options):
        with log.open("ab") as output:
            super().__init__(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        self._gone = False

    def family(self):
        """The ids of its group's live processes, itself included."""
        return [pid for pid, _, group, _ in running_processes() if group == self.pid]

    def child(self, name):
        """The id of its "web" or "worker" process, if there is one now."""
        for pid, parent, _, command in running_processes():
            if parent == self.pid and f"reviewdash {name}" in command:
                return pid
        return None

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.terminate()
        return self.wait(PATIENCE)

    def crash(self):
        """kill -9, children and all."""
        if self._gone:  # by now its id may be another's
            return
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        eventually(lambda: not self.family())
        self._gone = True
