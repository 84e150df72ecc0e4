"""The preview of "ask again" names each finished node that would run a second time."""

import pytest
from langgraph.types import interrupt

from approvals.services import threads
from approvals.services.change import Change
from tests.support.lab import in_turn, side_by_side


def jam(state):
    if interrupt("ok?") == "no":
        raise ValueError


@pytest.mark.parametrize(
    ("shape", "payments"),
    [
        (lambda pay: in_turn(pay, jam), 1),
        (lambda pay: in_turn(in_turn(pay), jam), 1),
        (lambda pay: side_by_side(pay, jam), 2),
        (lambda pay: in_turn(in_turn(pay, jam)), 2),
    ],
    ids=["an earlier step", "an earlier subgraph", "beside it", "earlier in its subgraph"],
)
def test_the_preview_names_a_payment_just_where_it_would_repeat(lab, by_admin, shape, payments):
    paid = []

    def pay(state):
        paid.append(1)

    lab.configure(shape(pay))
    thread_id = lab.decide(lab.ask_about(None), "reject").thread_id
    preview = threads.preview_ask_again(Change(lab.thread(thread_id)))
    threads.ask_again(thread_id, **by_admin)
    lab.work()
    assert len(paid) == payments
    assert ("side effects included: pay." in preview) == (payments == 2)


def test_a_thread_started_here_gets_the_warning_too(lab):
    lab.configure(side_by_side(lambda state: None, jam))
    thread = lab.thread(lab.decide(lab.start(), "reject").thread_id)
    assert "What has finished runs again" in threads.preview_ask_again(Change(thread))
