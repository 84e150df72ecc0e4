"""The front page: what needs an admin, and whether anything is running."""

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from approvals.models import Message
from approvals.queries import attention, staffing
from approvals.queries.paging import capped_count
from approvals.queries.planning import planned_afresh
from approvals.services import outbox


@planned_afresh()
def front_page(request: HttpRequest) -> HttpResponse:
    concerns = attention.CONCERNS.items()
    context = {
        "concerns": [(key, concern, capped_count(concern.threads)) for key, concern in concerns],
        "broken_graphs": attention.broken_graphs(),
        "retired_graphs": attention.retired_graphs(),
        "unsent": capped_count(outbox.troubled(Message.objects.all())),
        "short_rules": staffing.shortfalls(),
    }
    return admin.site.index(request, context)
