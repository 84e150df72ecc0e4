"""Who does something, and by which way they came."""

from dataclasses import dataclass
from typing import Self

from approvals import rights
from approvals.models import Role, User


@dataclass(frozen=True)
class Actor:
    name: str
    channel: str  # web, api, slack, admin, sso, cli or system
    user: User | None = None

    @classmethod
    def of(cls, user: User, channel: str) -> Self:
        return cls(user.username, channel, user)

    def require(self, role: Role) -> None:
        """These three act for whoever runs the site, so no role could limit them."""
        if self not in (SYSTEM, COMMAND_LINE, SINGLE_SIGN_ON):
            rights.require_role(self.user, role)


SYSTEM = Actor("system", "system")
COMMAND_LINE = Actor("command line", "cli")
SINGLE_SIGN_ON = Actor("single sign-on", "sso")
