"""Turns stored clicks into votes, or into a private word on why they are none."""

from functools import cached_property
from typing import Any
from uuid import UUID

from django.db import transaction

from approvals import rights
from approvals.channels.base import Sender
from approvals.channels.slack import api, cards, clicks
from approvals.channels.slack.clicks import Click
from approvals.errors import Forbidden, NotFound, Refusal
from approvals.lanes import SLACK_CLICKS, SLACK_REPLIES, Kind
from approvals.models import Approval, Card, Message, User
from approvals.services import decisions, outbox
from approvals.services.actors import Actor

NOT_ELIGIBLE = "You are not in a group that can vote on this."


class VoteTaker(Sender):
    def __init__(self) -> None:
        super().__init__(SLACK_CLICKS)

    def send(self, message: Message) -> None:
        click = Click(**message.details)
        profile = self._profile(click.user)
        with transaction.atomic():  # So that a click which has counted is never tried again.
            try:
                _vote(click, _person(profile), message.approval)
            except Refusal as refusal:
                _explain(message, refusal)
            if approval := message.approval:
                # A worker may have died between posting this card and noting it down.
                place = {"channel": click.channel, "ts": click.ts}
                Card.objects.get_or_create(**place, defaults={"approval": approval})
                cards.refresh(approval)
            outbox.note_sent(message)

    def _profile(self, slack_id: str) -> dict[str, Any] | None:
        """None for a guest from another organisation, whose admins vouch for any address."""
        try:
            with api.calling() as web:
                profile: dict[str, Any] = web.users_info(user=slack_id)["user"]
        except api.Refused as refusal:
            if refusal.code in ("user_not_found", "user_not_visible"):
                return None
            raise
        team, enterprise = self._workspace
        colleague = enterprise and profile.get("enterprise_user", {}).get("enterprise_id")
        is_ours = profile.get("team_id") == team or (colleague and colleague == enterprise)
        return profile if is_ours and not profile.get("is_stranger") else None

    @cached_property
    def _workspace(self) -> tuple[str, str | None]:
        with api.calling() as web:
            answer = web.auth_test()
        return answer["team_id"], answer.get("enterprise_id")


def _person(profile: dict[str, Any] | None) -> User:
    if profile is None or profile.get("deleted") or profile.get("is_bot"):
        raise Forbidden("Only people in the workspace where this app is installed can vote here.")
    email = profile.get("profile", {}).get("email")
    if not email or not profile.get("is_email_confirmed"):
        raise Forbidden("Slack shows no confirmed email address for you, so you are unknown here.")
    user = User.objects.with_email(email)
    if user is None or not user.is_active:
        raise Forbidden(f"No account in reviewdash has your address, {email}. Ask an admin.")
    if user.has_lapsed():
        raise Forbidden("You have not signed in for some time. Sign in, then click again.")
    return user


def _vote(click: Click, user: User, approval: Approval | None) -> None:
    if approval is None:
        raise Forbidden("This card is for an approval that reviewdash does not know.")
    if click.action:
        given: dict[str, Any] = {"action": click.action, "note": click.note}
        decisions.decide(
            UUID(click.approval), actor=Actor.of(user, "slack"), version=click.version, **given
        )
    elif refusal := rights.vote_refusal(user, approval):  # Before they have typed a note in vain.
        raise refusal


def _explain(message: Message, refusal: Refusal) -> None:
    # The page pretends not to know what is not theirs, but here they have the card before them.
    why = NOT_ELIGIBLE if isinstance(refusal, NotFound) else str(refusal)
    details = {"click": message.details, "text": f"No vote was cast. {why}"}
    about = {"thread_id": message.thread_id, "approval_id": message.approval_id}
    outbox.put(SLACK_REPLIES, Kind.REPLY, details=details, **about)


class Replier(Sender):
    """A lane of its own, so that a rate limit on replies holds up no vote."""

    def __init__(self) -> None:
        super().__init__(SLACK_REPLIES)

    def send(self, message: Message) -> None:
        clicks.whisper(Click(**message.details["click"]), message.details["text"])
