"""Reading approvals and voting on them."""

from functools import partial
from typing import Any, Literal
from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import BaseModel, ConfigDict, Field

from approvals import documents, rights, waiting
from approvals.api import repeats, shapes
from approvals.api.base import Body, Call, Value, Wait, errors, reply
from approvals.models import Delivery
from approvals.queries import listing, visible
from approvals.services import decisions

router = Router(tags=["approvals"])


class Filters(BaseModel):
    status: Literal["", "pending", "approved", "rejected", "answered", "withdrawn"] = ""
    graph: str = ""
    thread_id: str = ""
    q: str = Field("", description="Words in the payload, the notes or the thread id.")
    limit: int = Field(50, ge=1, le=1000)
    cursor: str = Field("", description="The `next_cursor` of the page before.")


class Decision(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"action": "approve", "note": "OK"}]})

    action: Literal["approve", "reject", "respond"]
    note: str | None = None
    edits: dict[str, Any] | None = Field(None, description="With approve: the changed fields.")
    value: Value = Field(None, description="With respond: the answer.")
    version: int | None = Field(None, description="The one you read. Needed after any edit.")


@router.get("/approvals", response={200: shapes.ApprovalPage, **errors()})
def list_approvals(request: Call, filters: Query[Filters]) -> HttpResponse:
    """The approvals that you may see, oldest first."""
    page = listing.approvals(request.user, **filters.model_dump())
    items = [documents.approval(one) for one in page.items]
    return reply({"items": items, "next_cursor": page.next_cursor})


@router.get("/approvals/{approval_id}", response={200: shapes.Approval, **errors(404)})
def get_approval(request: Call, approval_id: str) -> HttpResponse:
    return reply(documents.approval(visible.approval(request.user, _uuid(approval_id))))


@router.post(
    "/approvals/{approval_id}/decision",
    response={200: shapes.Approval, **errors(403, 404, 409, 413)},
)
def decide(
    request: Call, approval_id: str, decision: Decision, wait: Wait = 0, key: repeats.Key = None
) -> HttpResponse:
    """Cast your vote. The approval stays pending while it needs more. Needs the reviewer role."""
    uuid = _uuid(approval_id)
    vote = partial(
        decisions.decide,
        uuid,
        actor=request.auth,
        action=decision.action,
        note=decision.note or "",
        edits=decision.edits,
        value=decision.value if "value" in decision.model_fields_set else decisions.NO_VALUE,
        version=decision.version,
    )
    with waiting.watch(wait) as watch:
        approval = repeats.once(
            request, key, decision, vote, recall=lambda _: visible.approval(request.user, uuid)
        )
        if approval.interrupt.delivery in (Delivery.QUEUED, Delivery.DELIVERED):
            watch.follow(approval.thread, approval.interrupt)
    return reply(documents.approval(approval))


def _uuid(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise rights.no_such_approval() from None
