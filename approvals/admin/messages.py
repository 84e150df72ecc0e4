"""The outbox: what failed and why, sending it again, and a test for each destination."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import URLPattern
from django.utils import timezone
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from approvals.admin.base import Filter, Page, actor_of, page_of
from approvals.errors import Refusal
from approvals.models import Lane, Message, MessageStatus, Thread
from approvals.services import outbox
from approvals.templatetags.pages import when

SILENCE = timedelta(minutes=2)  # After which a lane counts as having no worker.
TONES = {"sent": "success", "retrying": "warning", "failed": "danger", "queued": "info"}


class StatusFilter(Filter):
    title = parameter_name = "status"

    def options(self) -> Mapping[str, str]:
        return {"troubled": "Failed or retrying", **dict(MessageStatus.choices)}

    def narrow(self, rows: QuerySet[Message], value: str) -> QuerySet[Message]:
        return outbox.troubled(rows) if value == "troubled" else rows.filter(status=value)


class LaneFilter(Filter):
    title, parameter_name = "destination", "lane"

    def options(self) -> Mapping[str, str]:
        return {name: name for name in Lane.objects.order_by("name").values_list("name", flat=True)}


@admin.register(Message)
class MessageAdmin(Page):
    """No page shows `details`, which may hold a person's note."""

    list_display = fields = ("queued", "destination", "about", "standing", "last_error")
    list_display_links = None
    list_select_related = ("user",)
    list_filter = (StatusFilter, LaneFilter)
    ordering = ("-created_at", "-id")
    actions = ("send_again",)
    change_list_template = "admin/messages.html"

    def get_urls(self) -> list[URLPattern]:
        return [self.route("test/", require_POST(self.send_test), "test"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        served = Lane.objects.filter(served_at__gt=timezone.now() - SILENCE)
        names = set(served.values_list("name", flat=True))
        destinations = [(lane, lane in names) for lane in outbox.destinations()]
        return super().changelist_view(request, {"destinations": destinations})

    @admin.display(description="Queued")
    def queued(self, message: Message) -> str:
        return when(message.created_at)

    @admin.display(description="To")
    def destination(self, message: Message) -> str:
        return f"{message.lane} ({message.user})" if message.user else message.lane

    @admin.display(description="About")
    def about(self, message: Message) -> str:
        if not message.thread_id:
            return message.kind
        url = page_of(Thread, message.thread_id)
        return format_html('{}: <a href="{}">{}</a>', message.kind, url, message.thread_id)

    @admin.display(description="Status")
    def standing(self, message: Message) -> str:
        tone, status = TONES[message.status], message.get_status_display()
        badge = format_html('<span class="badge {}">{}</span>', tone, status)
        if message.due_at and message.due_at > timezone.now():
            return format_html('{} <span class="muted">due {}</span>', badge, when(message.due_at))
        return badge

    @admin.display(description="Last error")
    def last_error(self, message: Message) -> str:
        attempts = f" ({message.attempts} attempts)" if message.attempts > 1 else ""
        return message.error and message.error + attempts

    @admin.action(description="Send again")
    def send_again(self, request: HttpRequest, selected: QuerySet[Any]) -> None:
        if count := outbox.send_again(selected, actor=actor_of(request)):
            messages.success(request, f"Queued {count:,} message{pluralize(count)} again.")
        else:
            messages.warning(request, "Only a message that failed or is retrying is sent again.")

    def send_test(self, request: HttpRequest) -> HttpResponse:
        try:
            message = outbox.send_test(request.POST.get("lane", ""), actor=actor_of(request))
            text = f"Queued a test for {message.lane}. Reload to see what became of it."
            messages.success(request, text)
        except Refusal as refusal:
            messages.error(request, str(refusal))
        return redirect("admin:approvals_message_changelist")
