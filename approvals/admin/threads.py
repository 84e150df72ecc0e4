"""The list of threads, and each thread's page."""

from collections.abc import Mapping
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import F, OuterRef, QuerySet, Subquery, Value
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils import timezone

from approvals import durations
from approvals.admin import confirming
from approvals.admin.base import Filter, Page, key_in
from approvals.admin.interventions import INTERVENTIONS
from approvals.models import Approval, Thread, ThreadStatus
from approvals.models.approvals import PENDING
from approvals.queries import attention
from approvals.templatetags.pages import when

SHOWN = 100  # Of a thread's approvals, and of its events on one page.


class StateFilter(Filter):
    title, parameter_name = "attention", "state"

    def options(self) -> Mapping[str, str]:
        return {key: concern.label for key, concern in attention.CONCERNS.items()}

    def narrow(self, rows: QuerySet[Thread], value: str) -> QuerySet[Thread]:
        if value not in attention.CONCERNS:
            raise IncorrectLookupParameters
        return rows.filter(attention.CONCERNS[value].condition())


class StatusFilter(Filter):
    title = parameter_name = "status"

    def options(self) -> Mapping[str, str]:
        return {status.value: str(status.label) for status in ThreadStatus}


class GraphFilter(Filter):
    title = parameter_name = "graph"

    def options(self) -> Mapping[str, str]:
        return {name: name for name in attention.graph_names()}


class NodeFilter(Filter):
    title = parameter_name = "node"

    def options(self) -> Mapping[str, str]:
        return {name: name for name in attention.node_names()}

    def narrow(self, rows: QuerySet[Thread], value: str) -> QuerySet[Thread]:
        return rows.filter(status__in=attention.OPEN, waiting_on__contains=[value])


class AgeFilter(Filter):
    title = parameter_name = "age"

    def options(self) -> Mapping[str, str]:
        ages = ("1h", "1d", "7d", "30d")
        return {age: f"Over {durations.spell(durations.parse(age))}" for age in ages}

    def narrow(self, rows: QuerySet[Thread], value: str) -> QuerySet[Thread]:
        try:
            then = timezone.now() - durations.parse(value)
        except ValueError:
            raise IncorrectLookupParameters from None
        # The second follows from the first, and lets a list by creation start at the right row.
        return rows.filter(changed_at__lte=then, created_at__lte=then)


@admin.register(Thread)
class ThreadAdmin(Page):
    list_display = ("id", "graph", "standing", "about", "since")
    list_filter = (StateFilter, StatusFilter, GraphFilter, NodeFilter, AgeFilter)
    search_fields = ("id",)
    search_help_text = "A thread id, or its beginning"
    actions = [confirming.as_action(intervention) for intervention in INTERVENTIONS.values()]

    def get_ordering(self, request: HttpRequest) -> tuple[str, ...]:
        """Each order has an index. What needs attention comes oldest first."""
        state, status = request.GET.get("state"), request.GET.get("status")
        if request.GET.get("q", "").strip():
            return ("id",)
        if state in ("unclaimed", "blocked", "answered_elsewhere"):
            return ("created_at", "id")
        if state or status in attention.OPEN or request.GET.get("node"):
            return ("changed_at", "id")
        return ("-changed_at", "-id") if status else ("-created_at", "-id")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Thread]:
        asked = Approval.objects.filter(PENDING, thread=OuterRef("id")).order_by("id")
        # Not EXISTS, which Postgres would answer by first hashing every stale approval.
        stale = attention.stale_approvals().filter(thread=OuterRef("id"))
        return Thread.objects.defer("state", "input").annotate(
            question=Subquery(asked.values("title")[:1]),
            is_stale=Subquery(stale.values(found=Value(True))[:1]),
        )

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Thread], search_term: str
    ) -> tuple[QuerySet[Thread], bool]:
        start = search_term.strip()
        return (queryset.filter(id__gte=start, id__startswith=start) if start else queryset), False

    def get_urls(self) -> list[URLPattern]:
        def confirm(request: HttpRequest, name: str) -> HttpResponse:
            return confirming.confirm(self, request, name)

        return [self.route("actions/<slug:name>/", confirm, "action"), *super().get_urls()]

    @admin.display(description="Status")
    def standing(self, thread: Thread) -> str:
        return render_to_string("admin/parts/standing.html", {"thread": thread})

    @admin.display(description="About")
    def about(self, thread: Thread) -> str:
        context = {"thread": thread, "claiming_line": _claiming_line(thread)}
        return render_to_string("admin/parts/about.html", context)

    @admin.display(description="Since")
    def since(self, thread: Thread) -> str:
        return when(thread.changed_at)

    def change_view(self, request: HttpRequest, object_id: str, *_: Any, **__: Any) -> HttpResponse:
        thread = self.find(request, key_in(object_id))
        until = request.GET.get("until", "")
        last = min(int(until[:9]), thread.log_length) if until.isdecimal() else thread.log_length
        skipped = max(last - SHOWN, 0)
        events = thread.events.filter(number__gt=skipped, number__lte=last).order_by("number")
        approvals = thread.approvals.select_related("interrupt").defer(
            "fields", "interrupt__payload", "interrupt__conversation"
        )
        return self.render(
            request,
            "thread",
            title=thread.id,
            thread=thread,
            claiming_line=_claiming_line(thread),
            offered=confirming.offered(thread),
            approvals=approvals.order_by("-id")[:SHOWN],
            events=events.select_related("content").annotate(about=F("approval__title")),
            skipped=skipped,
        )


def _claiming_line(thread: Thread) -> str:
    unclaimed = not thread.graph and thread.status == ThreadStatus.PAUSED
    return attention.claiming_line(thread.id) if unclaimed else ""
