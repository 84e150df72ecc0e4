"""Keeps child processes running, and takes them along when it stops or is killed."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Self

GRACE = 60  # seconds that an orphan has to finish its work
RETRY = 2  # seconds before a child that gave up by itself is started again
LIFELINE = "REVIEWDASH_LIFELINE"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # noqa: T201


def follow_parent() -> None:
    """In a supervised process, stop when the supervisor is gone, even by kill -9."""
    if descriptor := os.environ.pop(LIFELINE, None):
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the supervisor's to pass on
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        threading.Thread(target=_stop_at_end_of, args=[int(descriptor)], daemon=True).start()


def _stop_at_end_of(lifeline: int) -> None:
    os.read(lifeline, 1)  # nothing is ever written: this returns when the other end closes
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE)
    os.kill(os.getpid(), signal.SIGKILL)


def _ends_soon(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        return False
    return True


@dataclass
class Child:
    arguments: Sequence[str]
    descriptors: Sequence[int]
    process: subprocess.Popen[bytes]
    restart_at: float | None = None


class Supervisor:
    """Runs other `reviewdash` commands. SIGINT, SIGTERM and SIGHUP set `stopping`."""

    def __init__(self) -> None:
        self.stopping = False
        self._children: list[Child] = []
        self._lifeline, self._our_end = os.pipe()

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)
        return self

    def __exit__(self, *exception: object) -> None:
        processes = [child.process for child in self._children]
        for process in processes:
            process.terminate()
        for process in processes:
            if not _ends_soon(process):
                say("Waiting for work in progress to finish. Ctrl-C stops it at once.")
            while not _ends_soon(process):  # no limit: a node that is cut off needs an admin
                process.terminate()  # in case a graph's import swallowed the signal

    def run(self, *arguments: str) -> None:
        """Run a command to its end. If it fails it has said why, and we exit as it did."""
        child = self.start(*arguments)
        while child.process.poll() is None and not self.stopping:
            time.sleep(0.02)
        if self.stopping:
            sys.exit(0)
        self._children.remove(child)
        if child.process.returncode:
            sys.exit(abs(child.process.returncode))

    def start(self, *arguments: str, descriptors: Sequence[int] = ()) -> Child:
        child = Child(arguments, descriptors, self._spawn(arguments, descriptors))
        self._children.append(child)
        return child

    def watch(self, each_round: Callable[[], None]) -> None:
        """Start again whichever child ends, until told to stop."""
        while not self.stopping:
            each_round()
            for child in self._children:
                self._revive(child)
            time.sleep(0.1)

    def _revive(self, child: Child) -> None:
        status = child.process.poll()
        if status is None or self.stopping:
            return
        if child.restart_at is None:
            killed = status < 0
            cause = f"was killed by signal {-status}" if killed else f"exited with status {status}"
            say(f"The {child.arguments[0]} process {cause}, and will be started again.")
            child.restart_at = time.monotonic() + (0.1 if killed else RETRY)
        elif time.monotonic() >= child.restart_at:
            child.process = self._spawn(child.arguments, child.descriptors)
            child.restart_at = None

    def _spawn(
        self, arguments: Sequence[str], descriptors: Sequence[int]
    ) -> subprocess.Popen[bytes]:
        # -P keeps a user's own `approvals` or `reviewdash` folder from being taken for ours.
        by_script = Path(sys.argv[0]).name == "manage.py"
        program = [sys.argv[0]] if by_script else ["-P", "-m", "reviewdash"]
        # The child inherits the block, so Ctrl-C cannot break into its start with a traceback.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return subprocess.Popen(
                [sys.executable, *program, *arguments],
                stdin=subprocess.DEVNULL,
                env={**os.environ, LIFELINE: str(self._lifeline)},
                pass_fds=[self._lifeline, *descriptors],
            )
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self.stopping and number == signal.SIGINT:  # Ctrl-C again: don't wait
            for child in self._children:
                child.process.kill()
        self.stopping = True
