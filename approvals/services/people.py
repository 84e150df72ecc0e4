"""People, their rights and their tokens. Each change of these is an event."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from approvals import values
from approvals.errors import Forbidden, Invalid
from approvals.models import EventType, Role, Token, User
from approvals.services import log
from approvals.services.actors import COMMAND_LINE, SYSTEM, Actor

TOKEN_PREFIX = "rd_"  # noqa: S105
MOST_TOKENS = 200
LONGEST_TOKEN_NAME = 100
DETAILS = ("username", "email", "name", "roles", "groups", "is_active")


@transaction.atomic
def add_user(
    username: str,
    *,
    actor: Actor,
    roles: Iterable[str],
    groups: Iterable[str] = (),
    email: str = "",
    name: str = "",
    password: str | None = None,
) -> User:
    """Without a password, the person has none until they set one."""
    actor.require(Role.ADMIN)
    user = User(username=username, email=email, name=name, roles=list(roles), groups=list(groups))
    user.set_password(password)
    _save(user, password)
    log.record_site_event(EventType.USER_CREATED, actor=actor, **_details(user))
    return user


@transaction.atomic
def change_user(user: User, *, actor: Actor, **changes: Any) -> User:
    """Change any of `DETAILS`."""
    actor.require(Role.ADMIN)
    user = User.objects.select_for_update(no_key=True).get(pk=user.pk)
    before = _details(user)
    for name, value in changes.items():
        setattr(user, name, value)
    _save(user)
    after = _details(user)
    if actor.user == user and any(
        set(after[key]) - set(before[key]) for key in ("roles", "groups")
    ):
        raise Forbidden("Nobody can raise their own rights. Ask another admin.")
    if actor.user and any(before[key] != after[key] for key in ("username", "email")):
        # They say whose a request, a Slack click, a single sign-on and a password link are.
        raise Forbidden("A username or an email address is changed only on the command line.")
    if changed := {key: [before[key], after[key]] for key in DETAILS if before[key] != after[key]}:
        log.record_site_event(
            EventType.USER_CHANGED, actor=actor, user=user.username, changes=changed
        )
    return user


def _details(user: User) -> dict[str, Any]:
    return {name: getattr(user, name) for name in DETAILS}


def _save(user: User, password: str | None = None) -> None:
    user.username, user.email = user.username.strip(), user.email.strip()
    user.roles, user.groups = _names(user.roles), _names(user.groups)
    if user.username.lower() == SYSTEM.name:
        raise Invalid(f"The name {SYSTEM.name!r} stands for reviewdash itself in the history.")
    if unknown := set(user.roles) - set(Role.values):
        raise Invalid(
            f"There is no role {min(unknown)!r}. The roles are: {', '.join(Role.values)}."
        )
    try:
        user.full_clean(exclude=["password"])
        if password is not None:
            validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(dict.fromkeys(error.messages))) from None
    user.save()


def _names(given: Iterable[str]) -> list[str]:
    return sorted({name.strip().lower() for name in given} - {""})


def token_digest(secret: str) -> str:
    """A token is 256 random bits, so a fast hash protects it."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def create_token(
    user: User,
    *,
    actor: Actor,
    name: str = "",
    read_only: bool = False,
    expires_at: datetime | None = None,
) -> str:
    if actor.user != user and actor not in (COMMAND_LINE, SYSTEM):
        raise Forbidden("People create only their own tokens.")
    name = values.printable(name.strip())
    if len(name) > LONGEST_TOKEN_NAME:
        raise Invalid(f"A token's name has at most {LONGEST_TOKEN_NAME} characters.", field="name")
    if user.tokens.filter(revoked_at=None).count() >= MOST_TOKENS:
        raise Invalid(f"A person has at most {MOST_TOKENS} tokens. Revoke one first.")
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    options = {"name": name, "read_only": read_only, "expires_at": expires_at, "prefix": secret[:9]}
    Token.objects.create(user=user, digest=token_digest(secret), **options)
    log.record_site_event(EventType.TOKEN_CREATED, actor=actor, user=user.username, **options)
    return secret


@transaction.atomic
def revoke_token(token: Token, *, actor: Actor) -> None:
    if actor.user != token.user:
        actor.require(Role.ADMIN)
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        owner = token.user.username
        log.record_site_event(EventType.TOKEN_REVOKED, actor=actor, user=owner, prefix=token.prefix)
