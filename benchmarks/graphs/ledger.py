"""The examples' ledger without its file, so that no contender is timed on SQLite."""

from decimal import Decimal


def money(given):
    return Decimal(str(given))


def pay(key, payee, amount):
    return record(key, f"Paid {amount} to {payee}.")


def record(key, entry):
    return entry
