"""How a person gets a password that no admin has seen: by a link sent to their own address."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from approvals import config, lanes
from approvals.errors import Conflict
from approvals.models import EventType, Message, Role, User
from approvals.services import log, outbox
from approvals.services.actors import Actor

RESETS_AN_HOUR = 3  # Anyone can ask for them, for anyone.


def link_refusal(user: User) -> str:
    """Why this person cannot be sent a link, or ""."""
    if not user.is_active:
        return "A deactivated person gets no link."
    if not config.current().sign_in.passwords:
        return "Passwords are switched off here."
    if user.identity:
        return "They use single sign-on, and a password would outlast their removal there."
    if not settings.EMAIL_URL:
        return "No link can be sent, since EMAIL_URL is not set."
    return "" if user.email else "No link can be sent, since they have no email address."


@transaction.atomic
def send_link(user: User, *, actor: Actor) -> None:
    """The present password holds until the link is used."""
    actor.require(Role.ADMIN)
    if refusal := link_refusal(user):
        raise Conflict(refusal)
    _record(user, actor, f"link requested for {user.email}")
    outbox.put(lanes.EMAIL, lanes.Kind.PASSWORD_RESET, user=user, details={"admin": actor.name})


def request_reset(email: str) -> None:
    """Queued, so that neither the reply nor a wait for the mail server tells who has an account."""
    user = User.objects.with_email(email)
    if user is None or link_refusal(user):
        return
    lately = Message.objects.filter(user=user, created_at__gt=timezone.now() - timedelta(hours=1))
    if lately.filter(kind=lanes.Kind.PASSWORD_RESET).count() < RESETS_AN_HOUR:
        outbox.put(lanes.EMAIL, lanes.Kind.PASSWORD_RESET, user=user)


def link_for(user: User) -> str:
    """Made as it is sent and never stored, since whoever reads it has the account."""
    key = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    return settings.REVIEWDASH_URL + reverse("password_link", args=key)


@transaction.atomic
def choose(user: User, password: str) -> None:
    user.set_password(password)
    user.save(update_fields=["password"])
    _record(user, Actor.of(user, "web"), "chosen by link")


def _record(user: User, actor: Actor, what: str) -> None:
    log.record_site_event(EventType.USER_CHANGED, actor=actor, user=user.username, password=what)
