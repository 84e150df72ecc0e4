"""Several approvals at once: a preview, and then a result for each."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals.errors import Invalid
from approvals.forms import inbox as forms
from approvals.models import Role
from approvals.queries import inbox
from approvals.services import bulk
from approvals.views.access import Request, requires
from approvals.views.inbox import Listing


@requires(Role.REVIEWER)
def decide(request: Request) -> HttpResponse:
    back = Listing(request).query
    if request.method != "POST":
        return redirect(f"/inbox/{back}")
    action, note = request.POST.get("action", ""), request.POST.get("note", "")
    versions = forms.versions(request.POST.getlist("item"))
    approvals = inbox.chosen(request.user, versions)
    items = bulk.preview(approvals, user=request.user, action=action)
    context: dict[str, Any] = {"action": action, "note": note, "back": back}
    if "confirm" in request.POST:
        try:
            items = bulk.decide(approvals, versions, actor=request.actor, action=action, note=note)
            context["done"] = True
        except Invalid as refusal:
            context["refusal"] = refusal
    context |= {
        "items": sorted(items, key=lambda item: bool(item.obstacle)),
        "count": sum(not item.obstacle for item in items),
        "missing": len(versions) - len(items),
        "totals": bulk.totals(items).items(),
    }
    return render(request, "inbox/bulk.html", context, status=422 if "refusal" in context else 200)
