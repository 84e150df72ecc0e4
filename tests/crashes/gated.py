"""A graph for real workers, whose payment lasts until the test lets it end."""

import os
import time
from pathlib import Path

from tests.support.lab import ask, in_turn


def note(line):
    with Path("ledger").open("a") as ledger:
        ledger.write(f"{line} {os.getpid()}\n")


def pay(state):
    note(f"{state['value']} pay")
    while not Path(f"open-{state['value']}").exists():
        time.sleep(0.05)


def thank(state):
    note(f"{state['value']} thank")


def build():
    while Path("slow-import").exists():
        note("worker import")
        time.sleep(0.2)
    return in_turn(ask, pay, thank)
