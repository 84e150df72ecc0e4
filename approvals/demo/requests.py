"""Made-up inputs for the example graphs."""

from random import Random
from typing import Any, NamedTuple

REASONS = [
    "The parcel arrived damaged, and the photos confirm it.",
    "Charged twice for one order.",
    "The wrong size was sent.",
    "Cancelled within the trial period.",
    "Never arrived. The carrier has lost track of it.",
    "Delivered after the event that it was for.",
    "The subscription renewed after it was cancelled.",
    "One item of three is missing.",
]
NOTES = {
    "approve": ["", "", "", "Checked against the order.", "The carrier has confirmed it."],
    "reject": [
        "Already refunded last month.",
        "Outside the returns period.",
        "No proof of damage.",
    ],
}
TRADES = ["Freight", "Analytics", "Payroll", "Hosting", "Translation", "Print"]
DATA = ["names", "addresses", "order history", "support tickets"]


class Request(NamedTuple):
    graph: str
    thread_id: str
    input: dict[str, Any]


def request(graph: str, number: int, chance: Random) -> Request:
    customer, reason = f"cust_{chance.randint(2, 99)}", chance.choice(REASONS)
    amount = f"{chance.lognormvariate(5.7, 0.9):.0f}.{chance.choice(['00', '00', '50', '99'])}"
    if graph == "refunds":
        return refund(number, customer, amount, reason)
    if graph == "orders":
        given = {"order_id": str(number), "amount": amount, "reason": reason}
        return Request(graph, f"order-{number}", given)
    if graph == "support":
        complaint = (
            f"{customer} was charged {chance.randint(12, 90)}.50 twice. Please put it right."
        )
        return Request(
            graph, f"ticket-{number}", {"messages": [{"role": "user", "content": complaint}]}
        )
    vendor = {
        "vendor": f"Example {chance.choice(TRADES)}",
        "yearly_cost": chance.randint(4, 60) * 1000,
        "data_shared": chance.sample(DATA, 2),
    }
    return Request(graph, f"vendor-{number}", vendor)


def refund(number: int, customer: str, amount: str, reason: str) -> Request:
    given = {"customer": customer, "amount": amount, "reason": reason}
    return Request("refunds", f"refund-{number}", given)
