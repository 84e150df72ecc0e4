"""What `approvals.documents` returns, described for the OpenAPI document."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from approvals.models import Action, ApprovalStatus, Delivery, ThreadStatus


class Thread(BaseModel):
    thread_id: str
    graph: str
    status: ThreadStatus
    waiting_on: list[str] = Field(description="The nodes at which it is paused.")
    error: str | None = Field(description="The node that failed and the cause, or why it closed.")


class Vote(BaseModel):
    voter: str
    action: Action
    note: str
    edits: dict[str, Any]
    value: Any
    channel: str
    created_at: datetime


class Approval(BaseModel):
    id: UUID
    url: str = Field(description="Its page.")
    graph: str
    thread_id: str
    node: str
    tool: str | None
    title: str
    fields: Any = Field(description="The payload or the tool call's arguments, after edits.")
    actions: list[Action]
    editable: list[str]
    value_schema: Any = Field(description="The JSON Schema for `respond`, if any.")
    status: ApprovalStatus
    delivery: Delivery | None
    version: int
    votes: list[Vote] = Field(description="Those on this version: an edit voids earlier ones.")
    created_at: datetime
    deadline: datetime | None
    decided_at: datetime | None


class ApprovalPage(BaseModel):
    items: list[Approval]
    next_cursor: str | None
