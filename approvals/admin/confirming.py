"""Previews an action on threads, and carries it out on exactly those that the preview showed."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from django.contrib import admin, messages
from django.core import signing
from django.core.exceptions import BadRequest
from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from approvals.admin.base import Page, actor_of, page_of
from approvals.admin.interventions import INTERVENTIONS, Intervention, ReasonForm
from approvals.errors import Refusal
from approvals.models import Thread
from approvals.queries.paging import COUNT_CAP
from approvals.services import threads
from approvals.services.change import Change

logger = logging.getLogger(__name__)


class Line(NamedTuple):
    thread_id: str
    text: str


def offered(thread: Thread) -> list[Intervention]:
    change = Change(thread)
    return [one for one in INTERVENTIONS.values() if _preview(one, change)[0]]


def as_action(intervention: Intervention) -> Callable[..., HttpResponse]:
    @admin.action(description=intervention.label)
    def action(page: Page, request: HttpRequest, selected: QuerySet[Thread]) -> HttpResponse:
        found = list(selected[: COUNT_CAP + 1])
        return _ask(
            page, request, intervention, found, intervention.form(), request.get_full_path()
        )

    action.__name__ = intervention.name
    return action


def confirm(page: Page, request: HttpRequest, name: str) -> HttpResponse:
    if not (intervention := INTERVENTIONS.get(name)):
        raise Http404
    if request.method != "POST":
        thread = page.find(request, request.GET.get("thread", ""))
        back = page_of(Thread, thread.id)
        return _ask(page, request, intervention, [thread], intervention.form(), back)
    try:
        shown, back = signing.loads(request.POST.get("shown", ""), salt=name)
    except signing.BadSignature:
        raise BadRequest("This action was not previewed.") from None
    form, refused = intervention.form(request.POST), []
    if form.is_valid():
        given = {"actor": actor_of(request), **form.cleaned_data}
        results = (_carry_out(intervention, key, length, given) for key, length in shown)
        refused = [line for line in results if line]
        if done := len(shown) - len(refused):
            messages.success(request, f"{intervention.done} {done:,} thread{pluralize(done)}.")
        if not refused:
            return redirect(back)
    # What is left is previewed afresh, with the form as it was typed.
    left = [item[0] for item in refused or shown]
    found = list(Thread.objects.defer("state", "input").filter(id__in=left).order_by("id"))
    return _ask(page, request, intervention, found, form, back, refused=refused)


def _carry_out(
    intervention: Intervention, thread_id: str, log_length: int, given: dict[str, Any]
) -> Line | None:
    """One transaction a thread. Returns why it was left alone, if it was."""
    try:
        with threads.as_previewed(thread_id, log_length):
            intervention.service(thread_id, **given)
    except Refusal as refusal:
        return Line(thread_id, str(refusal))
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("The action %s failed on the thread %r.", intervention.name, thread_id)
        return Line(thread_id, "An error stopped it. The server's log has the cause.")
    return None


def _preview(intervention: Intervention, change: Change) -> tuple[bool, str]:
    try:
        return True, intervention.preview(change)
    except Refusal as refusal:
        return False, str(refusal)


def _ask(
    page: Page,
    request: HttpRequest,
    intervention: Intervention,
    found: list[Thread],
    form: ReasonForm,
    back: str,
    **context: Any,
) -> HttpResponse:
    affected: list[Line] = []
    spared: list[Line] = []
    shown = []
    for thread in found[:COUNT_CAP]:
        applies, text = _preview(intervention, Change(thread))
        (affected if applies else spared).append(Line(thread.id, text))
        if applies:
            shown.append((thread.id, thread.log_length))
    told = {line.thread_id for line in context.get("refused", ())}
    return page.render(
        request,
        "confirm",
        title=intervention.label,
        intervention=intervention,
        form=form,
        affected=affected,
        spared=[line for line in spared if line.thread_id not in told],
        limit=len(found) > COUNT_CAP and COUNT_CAP,
        shown=signing.dumps([shown, back], salt=intervention.name, compress=True),
        back=back,
        **context,
    )
