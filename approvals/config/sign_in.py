"""The [sign_in] table."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal, TypeVar

from approvals.config.section import Duration, GroupName, Section

Name = TypeVar("Name", bound=str)


class SignIn(Section):
    passwords: bool = True
    label: str = "single sign-on"
    scopes: list[str] = []
    claim: str = "groups"
    roles: dict[Literal["requester", "reviewer", "manager", "admin"], list[str]] = {}
    groups: dict[GroupName, list[str]] = {}
    trust_email: bool = False
    lapse_after: Duration = timedelta(days=14)

    def rights(self, claims: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        """The roles and the groups that a provider's claims map to."""
        held = self._values(claims)
        return _granted(self.roles, held), _granted(self.groups, held)

    def _values(self, claims: Mapping[str, Any]) -> set[str]:
        found: Any = claims
        # A dot reaches into a nested claim, unless it is part of the name, as in a URL.
        for step in [self.claim] if self.claim in claims else self.claim.split("."):
            found = found.get(step) if isinstance(found, Mapping) else None
        listed = found if isinstance(found, list | dict) else [found]
        return {value for value in listed if isinstance(value, str)}


def _granted(mapping: Mapping[Name, list[str]], held: set[str]) -> list[str]:
    return [name for name, wanted in mapping.items() if held.intersection(wanted)]
