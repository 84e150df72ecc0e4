"""An approval's page, and what its buttons do."""

import json
from itertools import islice
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import retarget

from approvals import markup, values
from approvals.errors import Refusal
from approvals.forms.decision import DecisionForm
from approvals.queries import inbox, stories
from approvals.services import claims, decisions
from approvals.views.access import Request, requires
from approvals.views.detail import Detail
from approvals.views.inbox import Listing, listing_for


@requires()
def show(request: Request, approval_id: UUID) -> HttpResponse:
    listing = listing_for(request)
    if request.method == "POST":
        return _act(request, approval_id, listing)
    return _respond(request, _detail(request, approval_id), listing)


def _detail(request: Request, approval_id: UUID, *, typed: bool = False) -> Detail:
    approval = stories.approval(request.user, approval_id)
    return Detail(request.user, approval, request.POST if typed else None)


def _act(request: Request, approval_id: UUID, listing: Listing | None) -> HttpResponse:
    """Whatever does not end in a vote gives the form back as it was typed."""
    action, refused = request.POST.get("action"), None
    try:
        if action in ("claim", "take_over"):
            claims.claim(approval_id, user=request.user, take_over=action == "take_over")
        elif action == "release":
            claims.release(approval_id, user=request.user)
        elif action != "reread":
            return _vote(request, approval_id, listing)
    except Refusal as refusal:
        refused = refusal
    detail = _detail(request, approval_id, typed=True)
    detail.form.refusal = refused
    return _respond(request, detail, listing, status=refused.status if refused else 200)


def _vote(request: Request, approval_id: UUID, listing: Listing | None) -> HttpResponse:
    """From the inbox, go on to the next approval and leave a receipt that follows this one."""
    user = request.user
    vote = DecisionForm(stories.approval(user, approval_id), request.POST).vote()
    queue = listing if request.htmx and "view" in request.GET else None
    listed = inbox.ids_on_page(user, queue.filters) if queue else []
    decisions.decide(approval_id, actor=request.actor, **vote)
    if not request.htmx:
        return redirect(request.get_full_path())
    done = _detail(request, approval_id)
    passed = listed[: listed.index(approval_id)] if approval_id in listed else []
    if queue and (following := inbox.next_for(user, queue.page.items, passed)):
        return _respond(request, _detail(request, following.id), queue, receipt=done)
    return _respond(request, done, listing)


def _respond(
    request: Request,
    detail: Detail,
    listing: Listing | None,
    *,
    status: int = 200,
    receipt: Detail | None = None,
) -> HttpResponse:
    context = {"detail": detail, "listing": listing, "receipt": receipt, "is_open": True}
    if not request.htmx:
        return render(request, "inbox/page.html", context, status=status)
    return retarget(render(request, "approval/swap.html", context, status=status), "#pane")


@requires()
def standing(request: Request, approval_id: UUID, part: str = "refresh") -> HttpResponse:
    """The parts that change by themselves. The form is not among them."""
    detail = _detail(request, approval_id)
    if request.GET.get("seen") == detail.stamp:
        return HttpResponse(status=204)
    detail.version_read = request.GET.get("version", detail.version_read)
    context = {"detail": detail, "swap": True}
    return render(request, f"approval/{part}.html", context)


@requires()
def in_full(request: Request, approval_id: UUID) -> HttpResponseBase:
    """All that the page may have cut short, as plain text."""
    approval = stories.approval(request.user, approval_id)
    whole = {
        "fields": approval.fields,
        "edits": approval.edits,
        "description": approval.description,
        "conversation": stories.conversation(request.user, approval),
        "votes": [{"voter": vote.voter, **vote.facts} for vote in approval.loaded_votes],
    }
    parts = json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(values.to_json(whole))
    chunks = iter(lambda: markup.spelled("".join(islice(parts, 10_000))), "")
    return StreamingHttpResponse(chunks, content_type="text/plain; charset=utf-8")
