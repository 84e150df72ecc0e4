"""A stand-in for a payment provider, which keeps its books in a SQLite file.

A node can run twice: its process may die after the money has moved and before LangGraph has
saved that. So each call carries an idempotency key, as it would with a real provider.
"""

import os
import sqlite3
from contextlib import closing
from decimal import Decimal, InvalidOperation
from pathlib import Path

CENT = Decimal("0.01")


def money(given: object) -> Decimal:
    """A positive amount in whole cents. Anything else is an error, and is never rounded."""
    try:
        amount = Decimal(str(given).strip())
        if amount > 0 and amount == amount.quantize(CENT):
            return amount.quantize(CENT)
    except InvalidOperation:
        pass
    raise ValueError(f"the amount must be positive and in whole cents, not {given!r}")


def pay(key: str, payee: str, amount: Decimal) -> str:
    return record(key, f"Paid {amount} to {payee}.")


def record(key: str, entry: str) -> str:
    """Make the entry unless this key has one, and return the one that stands."""
    with closing(_open()) as books, books:
        books.execute("INSERT OR IGNORE INTO entries VALUES (?, ?)", (key, entry))
        return str(books.execute("SELECT entry FROM entries WHERE key = ?", (key,)).fetchone()[0])


def _open() -> sqlite3.Connection:
    home = Path(os.environ.get("REVIEWDASH_HOME") or ".reviewdash")
    home.mkdir(parents=True, exist_ok=True)
    books = sqlite3.connect(home / "ledger.sqlite3", timeout=30)
    books.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, entry TEXT)")
    return books
