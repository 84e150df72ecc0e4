"""The managers' pages: the history, its exports and the overview."""

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET

from approvals import charts, exports
from approvals.forms.history import HistoryFilter, OverviewForm, require_valid
from approvals.models import EventType, Role
from approvals.queries import history, overview
from approvals.services import log
from approvals.views.access import Request, requires


@requires(Role.MANAGER)
def index(request: Request) -> HttpResponse:
    filters = HistoryFilter(request.GET)
    context = {"filters": filters, "people": history.voter_names()}
    if not filters.is_valid():
        return render(request, "history/index.html", context, status=400)
    context["page"] = history.page(filters.qs, request.GET.get("cursor"))
    return render(request, "history/index.html", context)


@require_GET
@requires(Role.MANAGER)
def export(request: Request, suffix: str) -> StreamingHttpResponse:
    filters = HistoryFilter(request.GET)
    require_valid(filters.form)
    zone, chosen = timezone.get_current_timezone(), filters.chosen
    if "q" in chosen:  # It may name a customer, and no erasure reaches the site's log.
        chosen["q"] = True
    log.record_site_event(
        EventType.HISTORY_EXPORTED,
        actor=request.actor,
        format=suffix,
        filters=chosen,
        zone=str(zone),
    )
    content_type, write = exports.FORMATS[suffix]
    name = f"history-{timezone.localdate()}.{suffix}"
    return StreamingHttpResponse(
        write(history.everything(filters.qs), zone),
        content_type=content_type,
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )


@requires(Role.MANAGER)
def summary(request: Request) -> HttpResponse:
    form = OverviewForm(request.GET)
    require_valid(form)
    figures = overview.of(**form.cleaned_data)
    drawn = charts.over_time(figures.periods)
    context = {"form": form, "overview": figures, "charts": drawn, "ages": charts.AGES}
    return render(request, "history/overview.html", context)
