"""The one line that says what is asked: "Refund 420.00 to cust_9"."""

import re
from decimal import Decimal
from typing import Any, NamedTuple

from django.utils.text import Truncator

from approvals import values

LONGEST_TITLE = 160
VERBS = ("action", "kind", "type", "operation")
SENTENCES = ("title", "question", "message", "prompt", "summary", "description")
OBJECTS = {
    "customer": "to",
    "customer_id": "to",
    "recipient": "to",
    "payee": "to",
    "to": "to",
    "order_id": "for order",
    "order": "for order",
    "invoice_id": "for invoice",
    "account": "for",
}


class Summary(NamedTuple):
    title: str
    amount: Decimal | None
    currency: str


def summarise(fields: Any, *, node: str, tool: str, template: str, amount_field: str) -> Summary:
    named = fields if isinstance(fields, dict) else {"question": fields}
    amount = values.to_number(named.get(amount_field))
    if amount is not None and not -30 < amount.adjusted() < 30:
        amount = None
    currency = _word(named.get("currency"))[:12].upper()
    if template:
        shown = {**named, amount_field: money(amount)} if amount is not None else named
        title = re.sub(r"\{(\w+)\}", lambda key: values.to_text(shown.get(key[1], "?")), template)
    else:
        title = _guess_title(named, node, tool, money(amount, currency))
    title = " ".join(values.printable(title[: 10 * LONGEST_TITLE]).split())
    if len(title) > LONGEST_TITLE or not title.isascii():
        title = Truncator(title).chars(LONGEST_TITLE)
    return Summary(title, amount, currency)


def money(amount: Decimal | None, currency: str = "") -> str:
    """Every digit that was given, and at least two after the point where there is one."""
    if amount is None:
        return ""
    digits = f"{amount:,.2f}" if amount.as_tuple().exponent == -1 else f"{amount:,f}"
    return f"{digits} {currency}".strip()


def _guess_title(named: dict[str, Any], node: str, tool: str, amount: str) -> str:
    verb = tool or next(filter(None, (_word(named.get(key)) for key in VERBS)), "")
    if not verb:
        for key in SENTENCES:
            if isinstance(named.get(key), str) and named[key].strip():
                return str(named[key])
    verb = (verb or node or "review").replace("_", " ").strip()
    objects = (f"{link} {word}" for key, link in OBJECTS.items() if (word := _word(named.get(key))))
    return f"{verb[:1].upper()}{verb[1:]} {amount} {next(objects, '')}"


def _word(value: Any) -> str:
    return values.printable(str(value)[:LONGEST_TITLE].strip()) if type(value) in (str, int) else ""
