"""Whom a token stands for, and which tokens a person has."""

from approvals import rows
from approvals.errors import Unauthorized
from approvals.models import Token, User
from approvals.services.people import token_digest

USER = rows.Columns(User, "u")
HOLDER = f"""
    SELECT {USER}, t.read_only
    FROM approvals_token t JOIN approvals_user u ON u.id = t.user_id
    WHERE t.digest = %s AND u.is_active
      AND t.revoked_at IS NULL AND (t.expires_at IS NULL OR t.expires_at > now())"""


def holder(secret: str) -> tuple[User, bool]:
    """The token's user, and whether it is read-only."""
    found = rows.fetch(HOLDER, [token_digest(secret)], USER)
    if not found:
        raise Unauthorized("The token is unknown, revoked or expired.")
    user, read_only = found[0]
    if user.has_lapsed():
        raise Unauthorized("The token has lapsed until its owner signs in to the dashboard again.")
    return user, read_only


def unrevoked(user: User) -> list[Token]:
    return list(user.tokens.filter(revoked_at=None).order_by("-created_at"))
