"""The graph under test. Each payment goes to a ledger that no database crash can roll back."""

import json
import operator
import os
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

LEDGER = "ledger.jsonl"
OUTSIDE = {"approved": True, "note": "from another program"}


class Refund(TypedDict):
    id: str
    questions: list[str]
    seconds: float  # How long the bank takes before and after it pays.
    answers: Annotated[dict, operator.or_]


def review(refund):
    """All questions in one node, where LangGraph gives a stale answer to the next question."""
    return {"answers": {name: interrupt({"question": name}) for name in refund["questions"]}}


def pay(refund):
    if all(answer["approved"] for answer in refund["answers"].values()):
        time.sleep(refund["seconds"])
        entry = {"thread": refund["id"], "pid": os.getpid(), "at": time.time()}
        with Path(LEDGER).open("a") as ledger:
            ledger.write(json.dumps({**entry, "answers": refund["answers"]}) + "\n")
        time.sleep(refund["seconds"])


graph = StateGraph(Refund).add_sequence([review, pay]).add_edge(START, "review").compile()
