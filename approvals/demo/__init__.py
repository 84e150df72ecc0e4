"""Sample people, and six weeks of real runs of the example graphs, for `reviewdash demo`."""

import secrets

from approvals.demo import history
from approvals.models import Thread, User
from approvals.services import people
from approvals.services.actors import SYSTEM

# Roles, groups, and what to try as that person.
PEOPLE = {
    "reviewer": (["reviewer"], ["security"], "decides routine requests"),
    "finance-1": (["reviewer"], ["finance"], "also decides refunds of 1,000 or more"),
    "finance-2": (["reviewer"], ["finance"], "gives those their second approval"),
    "requester": (["requester"], [], "starts runs"),
    "manager": (["manager"], [], "reads the history and the overview"),
    "admin": (["admin"], [], "deals with stale and failed threads"),
}


def seed() -> dict[str, str]:
    """Fill an empty demo, and return a new password for each person."""
    passwords = {name: secrets.token_urlsafe(9) for name in PEOPLE}
    for name, (roles, groups, _) in PEOPLE.items():
        user = User.objects.named(name) or people.add_user(
            name, actor=SYSTEM, roles=roles, groups=groups
        )
        user.set_password(passwords[name])
        user.save(update_fields=["password"])
    if not Thread.objects.exists():
        history.play()
    return passwords
