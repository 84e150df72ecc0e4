"""The inbox: a list, with one approval open beside it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from approvals import config
from approvals.forms import inbox as forms
from approvals.models import Approval, Role
from approvals.queries import inbox, paging, stories
from approvals.services import notices
from approvals.views.access import Request, requires
from approvals.views.detail import Detail

READERS = (Role.REVIEWER, Role.MANAGER)
HOMES = {
    Role.REVIEWER: "/inbox/",
    Role.MANAGER: "/history/",
    Role.REQUESTER: "/runs/",
    Role.ADMIN: "/admin/",
}


@dataclass
class Listing:
    """The list that the address asks for. Each part is read when a template first needs it."""

    request: Request

    def __post_init__(self) -> None:
        self.filters = forms.filters(self.request.GET)
        self.graphs = config.current().graphs
        self.graph_names = dict.fromkeys(filter(None, [*self.graphs, self.filters.graph]))
        self.sorts = list(inbox.SORTS)
        self.age = inbox.AGES.get(self.filters.age)

    @cached_property
    def page(self) -> paging.Page[Approval]:
        return inbox.page(self.request.user, self.filters)

    @cached_property
    def query(self) -> str:
        return self._query()

    def tabs(self) -> list[tuple[str, str, str]]:
        counts = inbox.counts(self.request.user, self.filters)
        return [(view, count, self._query(view=view, cursor="")) for view, count in counts.items()]

    def any_age(self) -> str:
        return self._query(age="", cursor="")

    def turns(self) -> list[tuple[str, str]]:
        page = self.page
        cursors = {"Previous": page.previous_cursor, "Next": page.next_cursor}
        if self.filters.cursor:
            cursors = {"First": "", **cursors}
        return [(word, self._query(cursor=c)) for word, c in cursors.items() if c is not None]

    def setbacks(self) -> list[Approval]:
        return inbox.setbacks(self.request.user)

    def offers_bulk_approve(self) -> bool:
        return any(graph.bulk_approve for graph in self.graphs.values())

    def _query(self, **changes: Any) -> str:
        """It always names the view, which marks a link as coming from the inbox."""
        filters, usual = vars(replace(self.filters, **changes)), vars(inbox.Filters(view=""))
        return "?" + urlencode({name: v for name, v in filters.items() if v != usual[name]})


def listing_for(request: Request) -> Listing | None:
    return Listing(request) if any(map(request.user.has_role, READERS)) else None


@requires()
def home(request: Request) -> HttpResponse:
    for role, address in HOMES.items():
        if request.user.has_role(role):
            return redirect(address)
    context = {"heading": "No role yet", "detail": "Ask an admin to give your account a role."}
    return render(request, "error.html", context, status=403)


@requires(*READERS)
def show(request: Request) -> HttpResponse:
    listing = Listing(request)
    rows = listing.page.items
    if request.htmx:
        return render(request, "inbox/list.html", {"listing": listing, "swap": True})
    first = inbox.next_for(request.user, rows) or next(iter(rows), None)
    detail = first and Detail(request.user, stories.approval(request.user, first.id))
    return render(request, "inbox/page.html", {"listing": listing, "detail": detail})


@require_POST
@requires(*READERS)
def dismiss(request: Request, approval_id: UUID) -> HttpResponse:
    notices.dismiss([approval_id], user=request.user)
    listing = Listing(request)
    if request.htmx:
        return render(request, "inbox/list.html", {"listing": listing, "swap": True})
    return redirect(f"/inbox/{listing.query}")
