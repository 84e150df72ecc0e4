"""For the program of a callback graph: reporting its questions, and withdrawing them."""

from functools import partial
from typing import Any

from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from approvals import documents
from approvals.api import approvals, repeats, shapes
from approvals.api.base import Body, Call, Value, errors, reply
from approvals.dialects import Pause
from approvals.errors import Invalid
from approvals.models import Approval
from approvals.queries import states
from approvals.services import reports

router = Router(tags=["callback graphs"])


class Question(Body):
    graph: str
    thread_id: str
    interrupt_id: str


class Report(Question):
    payload: Value = Field(description="The `value` of the interrupt.")
    node: str | None = Field(None, description="The node that asks, for rules that name one.")
    response_schema: Value = Field(None, description="The interrupt's JSON Schema, if it has one.")
    requested_by: str | None = Field(None, description="A username or email that may not vote.")
    unique_id: bool = Field(False, description="No other question will have this interrupt id.")


class Approvals(BaseModel):
    items: list[shapes.Approval]


# Django gives an address to one view, so this goes on the router that lists approvals there.
@approvals.router.post(
    "/approvals",
    response={200: Approvals, 201: Approvals, **errors(403, 409, 413)},
    tags=["callback graphs"],
)
def report(request: Call, body: Report, key: repeats.Key = None) -> HttpResponse:
    """Report an interrupt: 201, or 200 where it is already open. Needs the requester role."""
    path = (body.node,) if body.node else ()
    ask = partial(
        reports.report,
        body.graph,
        body.thread_id,
        Pause(body.interrupt_id, body.payload, path, _schema(body.response_schema)),
        actor=request.auth,
        requested_by=body.requested_by or "",
        unique_id=body.unique_id,
    )
    outcome = repeats.once(
        request,
        key,
        body,
        ask,
        recall=lambda ids: reports.Outcome(states.approvals(ids), is_new=False),
        ids=lambda first: _ids(first.approvals),
    )
    items = [documents.approval(one) for one in outcome.approvals]
    return reply({"items": items}, 201 if outcome.is_new else 200)


@router.post("/withdrawals", response={200: Approvals, **errors(403, 404, 409, 413)})
def withdraw(request: Call, body: Question, key: repeats.Key = None) -> HttpResponse:
    """Withdraw an interrupt that you reported."""
    end = partial(
        reports.withdraw, body.graph, body.thread_id, body.interrupt_id, actor=request.auth
    )
    ended = repeats.once(request, key, body, end, recall=states.approvals, ids=_ids)
    return reply({"items": [documents.approval(one) for one in ended]})


def _ids(made: list[Approval]) -> list[str]:
    return [str(one.id) for one in made]


def _schema(given: Any) -> dict[str, Any] | None:
    if given is None or isinstance(given, dict):
        return given
    raise Invalid("response_schema must be a JSON object.", field="response_schema")
