"""Asking again forgets the answers of a jammed step, and repeats nothing that has finished."""

import pytest

from approvals.services import threads
from tests.support.lab import ask, in_turn, side_by_side


@pytest.mark.parametrize(
    "shape",
    [
        in_turn,
        side_by_side,
        lambda *nodes: in_turn(in_turn(*nodes)),
        lambda *nodes: in_turn(side_by_side(*nodes)),
    ],
    ids=["before", "beside", "before, in a subgraph", "beside, in a subgraph"],
)
def test_a_payment_near_the_jammed_node_is_not_made_again(lab, shape):
    payments = []

    def pay(state):
        payments.append("paid")

    def jam(state):
        return {"log": [{"no": "declined"}[ask(state)["log"][0]]]}

    lab.configure(shape(pay, jam))
    thread_id = lab.decide(lab.start()).thread_id
    assert lab.thread(thread_id).status == "failed"

    threads.ask_again(thread_id, actor=lab.actor("admin"), reason="The reply was wrong.")
    lab.work()
    lab.decide(thread_id, "reject")

    assert (lab.thread(thread_id).status, lab.log(thread_id)) == ("finished", ["declined"])
    assert payments == ["paid"]
