"""One approval, as one person sees it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from approvals import rights
from approvals.dialects import breakpoints
from approvals.forms.decision import DecisionForm
from approvals.models import Action, Approval, Event, User
from approvals.policy import Need
from approvals.queries import paging, stories

WORDS = {"approve": "Approve", "reject": "Reject", "approved": "Approved", "rejected": "Rejected"}
BREAKPOINT_WORDS = {
    "approve": "Continue",
    "reject": "Close the thread",
    "approved": "Continued",
    "rejected": "Closed",
}


class Detail:
    """Each part is read when a template first needs it."""

    def __init__(self, user: User, approval: Approval, data: Mapping[str, Any] | None = None):
        self.user, self.approval = user, approval
        self.obstacle = rights.vote_refusal(user, approval)
        self.may_vote = not self.obstacle and bool(approval.actions)
        self.form = DecisionForm(approval, data, may_edit=self.may_vote)
        self.is_breakpoint = approval.interrupt.dialect == breakpoints.NAME
        self.words = BREAKPOINT_WORDS if self.is_breakpoint else WORDS
        self.version_read = str(approval.version)

    @property
    def stamp(self) -> str:
        """Changes whenever how the approval stands does."""
        approval, thread = self.approval, self.approval.thread
        return f"{thread.log_length}-{thread.status}-{approval.claimed_by_id or 0}"

    @property
    def is_outdated(self) -> bool:
        return self.approval.is_pending and self.version_read != str(self.approval.version)

    @property
    def verdict(self) -> str:
        return self.words.get(self.approval.status, self.approval.status.capitalize())

    @property
    def is_unconfigured(self) -> bool:
        return self.approval.actions == [Action.RESPOND] and self.approval.schema is None

    @cached_property
    def outcome(self) -> stories.Outcome | None:
        return stories.outcome(self.user, self.approval)

    def steps(self) -> list[stories.Quorum]:
        """Where any one reviewer will do, there is nothing to explain."""
        return [] if self.approval.needed == [Need()] else stories.steps(self.approval)

    def ballots(self) -> list[stories.Ballot]:
        return stories.ballots(self.approval)

    def batch(self) -> list[Approval]:
        calls = stories.related(self.user, interrupt=self.approval.interrupt)
        return calls if len(calls) > 1 else []

    @cached_property
    def conversation(self) -> list[dict[str, Any]]:
        return stories.conversation(self.user, self.approval)

    def timeline(self) -> paging.Page[Event]:
        return stories.timeline(self.user, self.approval.thread)
