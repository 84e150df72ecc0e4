"""Graphs of each shape in which LangGraph stores an answer differently."""

from dataclasses import dataclass

from langgraph.func import entrypoint, task
from langgraph.types import interrupt

from tests.support.lab import in_turn, side_by_side

REPLIES = 'approve = "$note"\nreject = "no"\n'

effects = []  # What the graphs have done to the world, which no checkpoint can take back.


def answered(question):
    return f"{question}={interrupt(question)}"


def prepare(state):
    effects.append("prepare")


def ask_a(state):
    return {"log": [answered("a")]}


def ask_b(state):
    return {"log": [answered("b")]}


def ask_both(state):
    return {"log": [answered("a"), answered("b")]}


def ask_and_pay(state):
    log = [answered("a"), answered("b")]
    pay(state)
    return {"log": log}


def pay(state):
    effects.append("pay")


def noted_a(state):
    return {"log": ["a=a"]}


def noted_b(state):
    return {"log": ["b=b"]}


def alone(subgraph):
    """As a node that passes no state down, so that the log is not added to itself."""

    def around(state):
        return {"log": subgraph.invoke({})["log"]}

    return around


def functional():
    @task
    def ask(question):
        return answered(question)

    @entrypoint()
    def main(given):
        task(prepare)(given).result()
        log = [ask("a").result(), answered("b")]
        task(pay)(given).result()
        return {"log": log}

    return main


@dataclass(frozen=True)
class Shape:
    graph: object
    breakpoints: bool = False


BREAK_A_B = {"interrupt_before": ["noted_a", "noted_b"]}
SHAPES = {
    "two nodes": Shape(in_turn(prepare, ask_a, ask_b, pay)),
    "two questions in one node": Shape(in_turn(prepare, ask_both, pay)),
    "the effect in the node that asks": Shape(in_turn(prepare, ask_and_pay)),
    "parallel": Shape(in_turn(prepare, side_by_side(ask_a, ask_b), pay)),
    "parallel at the root": Shape(side_by_side(prepare, ask_a, in_turn(ask_b, pay))),
    "subgraph": Shape(in_turn(in_turn(prepare, ask_both), pay)),
    "subgraph called by a node": Shape(in_turn(prepare, alone(in_turn(ask_a, ask_b, pay)))),
    "functional": Shape(functional()),
    "breakpoints": Shape(in_turn(prepare, noted_a, noted_b, pay, **BREAK_A_B), True),
    "breakpoints in a subgraph": Shape(
        in_turn(prepare, in_turn(noted_a, noted_b, **BREAK_A_B), pay), True
    ),
}
