"""Starting runs and following their threads."""

from functools import partial

from django.http import HttpResponse
from ninja import Router
from pydantic import ConfigDict, Field

from approvals import documents, waiting
from approvals.api import repeats, shapes
from approvals.api.base import Body, Call, Value, Wait, errors, reply
from approvals.queries import visible
from approvals.services import runs

router = Router(tags=["threads"])


class Run(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"graph": "refunds", "thread_id": "refund-1", "input": {}}]}
    )

    graph: str
    thread_id: str
    input: Value
    new_turn: bool = Field(False, description="Go on with a thread that has finished.")


@router.post("/runs", response={202: shapes.Thread, **errors(403, 409, 413)})
def start_run(request: Call, run: Run, wait: Wait = 0, key: repeats.Key = None) -> HttpResponse:
    """Queue a run. Needs the requester role."""
    start = partial(
        runs.start, run.graph, run.thread_id, run.input, actor=request.auth, new_turn=run.new_turn
    )
    with waiting.watch(wait) as watch:
        thread = repeats.once(
            request, key, run, start, recall=lambda _: visible.thread(request.user, run.thread_id)
        )
        watch.follow(thread)
    return reply(documents.thread(thread), 202)


@router.get("/threads/{path:thread_id}", response={200: shapes.Thread, **errors(404)})
def get_thread(request: Call, thread_id: str) -> HttpResponse:
    """How a thread stands. Percent-encode the id."""
    return reply(documents.thread(visible.thread(request.user, thread_id)))
