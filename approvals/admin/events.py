"""The audit log's events about people, tokens and exports. A thread's page has its own."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string

from approvals.admin.base import Page
from approvals.models import Event
from approvals.templatetags.pages import when


@admin.register(Event)
class EventAdmin(Page):
    list_display = ("type", "when", "actor", "channel", "content_shown")
    list_display_links = None
    fields = ("type", "when", "actor", "channel", "content_shown", "hash")
    ordering = ("-number", "-id")
    intro = "Changes to people and tokens, and exports. A thread's events are on its own page."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        return Event.objects.filter(thread=None).select_related("content")

    @admin.display(description="When")
    def when(self, event: Event) -> str:
        return when(event.at)

    @admin.display(description="Details")
    def content_shown(self, event: Event) -> str:
        return render_to_string("admin/parts/details.html", {"event": event})
