"""Who sees an approval, as tags that one index can match against a person's own."""

from collections.abc import Iterable

from approvals import config
from approvals.models import Role, Thread, User
from approvals.policy import Need

ANY_REVIEWER = "reviewers"


def person(user_id: int) -> str:
    return f"user:{user_id}"


def group(name: str) -> str:
    return f"group:{name}" if name else ANY_REVIEWER


def requesters(thread: Thread) -> list[int]:
    """A callback graph's thread belongs to its reporter, who may name a person besides."""
    graph = config.current().graphs.get(thread.graph)
    named = User.objects.named(thread.requested_by) if graph and graph.callback else None
    return sorted({pk for pk in (thread.requester_id, named.pk if named else None) if pk})


def revised(audience: Iterable[str], needed: Iterable[Need], escalated_to: str = "") -> list[str]:
    """The groups follow the rules. People who requested or voted stay."""
    groups = {need.group for need in needed} | ({escalated_to} if escalated_to else set())
    return sorted({tag for tag in audience if tag.startswith("user:")} | set(map(group, groups)))


def reviewing(user: User) -> list[str]:
    """The tags of approvals that this person's groups may vote on."""
    return [ANY_REVIEWER, *map(group, user.groups)] if user.has_role(Role.REVIEWER) else []


def of(user: User) -> list[str]:
    return [person(user.pk), *reviewing(user)]
