"""The `[graphs.NAME]` tables."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from approvals.config.channels import SlackChannel
from approvals.config.endpoints import Url, VariableName
from approvals.config.replies import Replies
from approvals.config.rules import Rule
from approvals.config.section import Duration, GroupName
from approvals.masks import Mask


def _require_reference(text: str) -> str:
    source, _, name = text.strip().rpartition(":")
    if not source or not name.replace(".", "").isidentifier():
        raise ValueError(f'{text!r} should read "file.py:name" or "package.module:name"')
    return text.strip()


Reference = Annotated[str, AfterValidator(_require_reference)]
Username = Annotated[str, AfterValidator(lambda name: name.strip().casefold())]

REMOTE_SLOTS = 8
# The three ways to reach a graph, each with the keys that mean nothing without it.
SOURCES = {
    "path": {
        *("thread_prefix", "idempotent", "store", "context", "serializer", "configurable"),
        "call",
        *("interrupt_before", "interrupt_after"),
    },
    "url": {"api_key_env", "graph_id", "configurable"},
    "callback": {"secret_env", "reporters"},
}


class GraphConfig(Replies):
    path: Reference = ""
    thread_prefix: str | None = None
    nodes: dict[str, Replies] = {}
    rules: list[Rule] = []

    deadline: Duration | None = None
    on_deadline: Literal["reject", "escalate"] | None = None
    escalate_to: GroupName = ""

    idempotent: bool = False
    time_limit: Duration = timedelta(minutes=30)
    concurrency: int | None = Field(default=None, ge=1)

    amount: str = "amount"
    result: list[str] = []
    mask: list[str] = []
    bulk_approve: bool = False
    slack_channel: SlackChannel = ""
    example: dict[str, Any] = {}

    # In place of a path.
    url: Url = ""
    api_key_env: VariableName = ""
    graph_id: str = ""
    callback: Url = ""
    secret_env: VariableName = ""
    reporters: list[Username] = Field(default=[], min_length=1)

    # What a checkpoint does not restore.
    call: Literal["invoke", "ainvoke"] | None = None
    store: Reference = ""
    context: Reference = ""
    serializer: Reference = ""
    configurable: Reference | dict[str, Any] = {}
    interrupt_before: list[str] = []
    interrupt_after: list[str] = []

    @property
    def slots(self) -> int | None:
        """Its own slots in each worker, if any. An outage elsewhere can then fill no others."""
        return self.concurrency or (None if self.path else REMOTE_SLOTS)

    def replies(self, path: Sequence[str]) -> Replies:
        """The replies for a node, given with the subgraphs around it, outermost first."""
        return next((self._merged[node] for node in reversed(path) if node in self.nodes), self)

    @cached_property
    def _merged(self) -> dict[str, Replies]:
        return {name: self.overridden_by(node) for name, node in self.nodes.items()}

    @model_validator(mode="after")
    def _require_a_source(self) -> Self:
        given = [source for source in SOURCES if getattr(self, source)]
        if not given:
            raise ValueError(
                'the graph needs a path, as in path = "agent.py:graph", or a url or a callback'
            )
        if given[1:]:
            raise ValueError(f"the graph has both {given[0]} and {given[1]}, and takes only one")
        for source, keys in SOURCES.items():
            for key in sorted((keys & self.model_fields_set) - SOURCES[given[0]]):
                raise ValueError(f"{key} goes with {source}, not with {given[0]}")
        if self.callback and not self.secret_env:
            raise ValueError("callback needs secret_env, the variable that holds its secret")
        if self.url and isinstance(self.configurable, str):
            raise ValueError("with url, configurable must be a table")
        return self

    @model_validator(mode="after")
    def _require_a_whole_deadline(self) -> Self:
        if self.deadline and not self.on_deadline:
            raise ValueError('deadline needs on_deadline = "reject" or "escalate"')
        if self.on_deadline and not self.deadline:
            raise ValueError('on_deadline needs a deadline, as in deadline = "7d"')
        if self.on_deadline == "escalate" and not self.escalate_to:
            raise ValueError('on_deadline = "escalate" needs escalate_to = "GROUP"')
        return self

    @model_validator(mode="after")
    def _require_edits_to_be_carried(self) -> Self:
        approving = [self] if self.approve is not None else list(self._merged.values())
        claims = [(field, approving) for field in self.editable]
        for name, node in self.nodes.items():
            claims += [(field, [self._merged[name]]) for field in node.editable]
        for field, candidates in claims:
            if not any(replies.carries(field) for replies in candidates):
                raise ValueError(
                    f'{field!r} is editable, but the approve reply has no "$payload.{field}", '
                    "so an edit would never reach the graph"
                )
        return self

    @model_validator(mode="after")
    def _keep_masked_fields_out(self) -> Self:
        tables: list[Replies] = [self, *self.nodes.values()]
        used = [
            *(field for replies in tables for field in replies.editable),
            *(name for rule in self.rules for when in rule.conditions for name in when.path),
        ]
        mask = Mask(self.mask)
        for field in used:
            if mask.hides(field):
                raise ValueError(f"{field!r} is masked, so it cannot be edited or ruled on")
        return self
