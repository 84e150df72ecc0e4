"""The names of the outbox's lanes, and of the kinds of message that wait in them."""

from collections import Counter
from enum import StrEnum

from approvals import config, policy
from approvals.config.channels import Webhook
from approvals.models import Approval

EMAIL = "email"
SLACK_CLICKS, SLACK_REPLIES, SLACK_UPDATES = "slack:clicks", "slack:replies", "slack:updates"


class Kind(StrEnum):
    """Besides these, a webhook's kind is its type, and news for email has its `Topic` as kind."""

    BACKLOG = "backlog"  # One approval of a backlog, until all are summed up.
    SUMMARY = "summary"
    TEST = "test"
    LETTER = "letter"  # One person's news, by email.
    PASSWORD_RESET = "password reset"  # noqa: S105
    CARD = "card"
    UPDATE = "card update"
    CLICK = "click"
    REPLY = "private reply"


def slack(channel: str) -> str:
    return f"slack:{channel}"


def slack_channels(graph: config.GraphConfig) -> set[str]:
    return {graph.slack_channel, *(rule.slack_channel for rule in graph.rules)} - {""}


def all_slack_channels() -> list[str]:
    return sorted(set().union(*map(slack_channels, config.current().graphs.values())))


def of_cards(graph: config.GraphConfig, approval: Approval) -> set[str]:
    """A rule's channel stands in for the graph's, whose members may not be meant to see this."""
    path, tool, versions = approval.interrupt.path, approval.tool, approval.versions
    ruled = {
        rule.slack_channel
        for rule in graph.rules
        if rule.slack_channel and policy.reason(rule, path, tool, *versions) is not None
    }
    return {slack(channel) for channel in ruled or {graph.slack_channel} if channel}


def webhooks() -> dict[str, Webhook]:
    """Named for the secret's variable, so that what failed at a wrong URL goes to the right one."""
    seen: Counter[str] = Counter()
    found = {}
    for hook in config.current().webhooks:
        name = f"webhook:{hook.secret_env}"
        seen[name] += 1
        found[name if seen[name] == 1 else f"{name}:{seen[name]}"] = hook
    return found
