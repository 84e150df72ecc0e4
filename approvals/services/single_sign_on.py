"""Brings an account into line with what the identity provider says, at each sign-in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

from approvals import config
from approvals.errors import Forbidden
from approvals.models import EventType, User
from approvals.services import log, people
from approvals.services.actors import SINGLE_SIGN_ON

LONGEST_NAME = 150


@dataclass(frozen=True)
class Person:
    """Who the provider says that someone is. Only the issuer and subject are for good."""

    issuer: str
    subject: str
    username: str
    name: str
    email: str
    email_is_verified: bool
    claims: Mapping[str, Any]

    @property
    def identity(self) -> str:
        return f"{self.issuer} {self.subject}"

    @property
    def verified_email(self) -> str:
        return self.email if self.email_is_verified else ""


def admit(person: Person) -> User:
    """The account to sign in to. Rights that were taken away are removed even on a refusal."""
    roles, groups = config.current().sign_in.rights(person.claims)
    with transaction.atomic():
        user = User.objects.filter(identity=person.identity).first()
        if user and not roles:
            _end_sessions(people.change_user(user, actor=SINGLE_SIGN_ON, roles=[], groups=[]))
        elif roles:
            return _renew(user or _link(person), person, roles, groups)
    raise Forbidden("Your account has no role here. Ask an admin for access.")


def _renew(user: User, person: Person, roles: list[str], groups: list[str]) -> User:
    if not user.is_active:
        raise Forbidden("Your account here has been deactivated.")
    if user.has_lapsed():
        _end_sessions(user)  # Or this sign-in would bring them back to life.
    # Or a new or unverified address would let someone approve what they requested under it.
    given = [user.email, person.email, person.username]
    user.aliases = sorted({*user.aliases, *map(str.casefold, given)} - {""})
    user.last_login = timezone.now()
    user.save(update_fields=["aliases", "last_login"])
    details = {"name": person.name[:LONGEST_NAME] or user.name, "roles": roles, "groups": groups}
    # An address says whose request an approval is and who clicked in Slack, so it must be theirs.
    if person.verified_email and not User.objects.named(person.verified_email):
        details["email"] = person.verified_email
    return people.change_user(user, actor=SINGLE_SIGN_ON, **details)


def _link(person: Person) -> User:
    """At a first sign-in: the account with the same verified address, or else a new one."""
    user = User.objects.with_email(person.verified_email) or _create(person)
    if user.identity.startswith(f"{person.issuer} "):
        raise Forbidden("Your email address belongs to another account here. Ask an admin.")
    log.record_site_event(
        EventType.USER_CHANGED,
        actor=SINGLE_SIGN_ON,
        user=user.username,
        changes={"identity": [user.identity, person.identity]},
    )
    user.identity = person.identity
    user.save(update_fields=["identity"])
    _end_sessions(user)
    return user


def _create(person: Person) -> User:
    wanted = person.username or person.verified_email or person.subject
    username = re.sub(r"[^\w.@+-]+", "-", wanted)[:LONGEST_NAME]
    # With a second account, a person could approve what they requested with the first.
    if User.objects.named(username) or User.objects.named(person.email):
        raise Forbidden(
            "An account here already has your name or address, and no verified email address "
            "shows that it is yours. Ask an admin."
        )
    return people.add_user(username, actor=SINGLE_SIGN_ON, roles=[], email=person.verified_email)


def _end_sessions(user: User) -> None:
    """Sessions are tied to the password, and a password would outlast removal at the provider."""
    user.set_unusable_password()
    user.save(update_fields=["password"])
