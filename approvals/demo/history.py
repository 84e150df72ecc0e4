"""Plays the demo's past through the real services and worker, with the clock turned back."""

import sched
from datetime import UTC, datetime
from random import Random
from unittest import mock

from django.utils import timezone

from approvals import rights, worker
from approvals.demo import requests
from approvals.demo.requests import Request
from approvals.models import Approval, Thread, User
from approvals.services import deadlines, decisions, runs
from approvals.services.actors import Actor
from approvals.worker import tending

HOUR, DAY = 3600, 86400
PAST_RUNS = 130
MIX = {"refunds": 10, "orders": 6, "support": 3, "vendors": 1}
STILL_OPEN = ["refunds", "orders", "support", "vendors", "refunds", "orders", "orders", "refunds"]


class Past:
    def __init__(self) -> None:
        self.chance = Random(1042)  # noqa: S311
        self.present = timezone.now().timestamp()
        self.time = self.present - 43 * DAY
        self.schedule = sched.scheduler(lambda: self.time, self._skip)
        self.runtimes = worker.load_graphs()
        self.people = {user.username: user for user in User.objects.order_by("id")}

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)

    def _skip(self, seconds: float) -> None:
        self.time += seconds

    def plan(self, request: Request, ago: float, *, decided: bool) -> None:
        self.schedule.enterabs(self.present - ago, 0, self._start, (request, decided))

    def _start(self, request: Request, decided: bool) -> None:
        runs.start(*request, actor=Actor.of(self.people["requester"], "api"))
        self._work()
        for approval in Approval.objects.filter(thread_id=request.thread_id):
            if decided:
                self._vote_later(approval)
            elif approval.deadline and approval.deadline.timestamp() < self.present:
                self.schedule.enterabs(approval.deadline.timestamp() + 1, 0, self._work)

    def _vote_later(self, approval: Approval) -> None:
        wait = min(self.chance.lognormvariate(0, 1.2) * HOUR, (self.present - self.time) / 2)
        self.schedule.enter(wait, 0, self._vote, (approval,))

    def _vote(self, approval: Approval) -> None:
        approval = Approval.objects.get(id=approval.id)
        able = [user for user in self.people.values() if not rights.vote_refusal(user, approval)]
        action = "approve" if self.chance.random() < 0.82 else "reject"
        halved = action == "approve" and approval.graph == "refunds" and self.chance.random() < 0.1
        approval = decisions.decide(
            approval.id,
            actor=Actor.of(self.chance.choice(able), "web"),
            action=action,
            note="Half, as the goods were kept."
            if halved
            else self.chance.choice(requests.NOTES[action]),
            edits={"amount": f"{approval.amount / 2:.2f}"} if halved else None,
            version=approval.version,
        )
        self._work()
        if approval.is_pending:
            self._vote_later(approval)

    def _work(self) -> None:
        deadlines.enforce()
        for thread in Thread.objects.filter(due_at__isnull=False):
            tending.tend(thread.id, self.runtimes)


def play() -> None:
    past = Past()
    chance = past.chance
    ages = sorted((chance.uniform(HOUR, 42 * DAY) for _ in range(PAST_RUNS)), reverse=True)
    for number, ago in enumerate(ages, 900):
        (graph,) = chance.choices(list(MIX), list(MIX.values()))
        # Only where a deadline rejects it, or it would stay at the top of the inbox.
        forgotten = graph in ("refunds", "orders") and ago > 8 * DAY and number % 25 == 0
        past.plan(requests.request(graph, number, chance), ago, decided=not forgotten)
    for number, graph in enumerate(STILL_OPEN, 1050):
        past.plan(
            requests.request(graph, number, chance), (1059 - number) * 2 * HOUR, decided=False
        )
    damaged, twice, *_ = requests.REASONS
    past.plan(requests.refund(1042, "cust_9", "420.00", damaged), 4 * DAY, decided=False)
    past.plan(requests.request("vendors", 1045, chance), 80 * HOUR, decided=False)  # It is stale.
    past.plan(requests.refund(1043, "cust_31", "2450.00", twice), 22 * HOUR, decided=False)
    past.plan(requests.refund(1044, "cust_58", "-15", twice), 3 * HOUR, decided=False)  # It fails.
    with mock.patch.object(timezone, "now", past.now):
        past.schedule.run()
