"""Who may open a page, and what they see when it is refused."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import patch_cache_control, patch_vary_headers
from django_htmx.middleware import HtmxDetails

from approvals.errors import Forbidden, Refusal
from approvals.forms import typed
from approvals.models import Role, User
from approvals.queries.planning import planned_afresh
from approvals.services.actors import Actor

View = Callable[..., HttpResponseBase]
HEADINGS = {403: "Not allowed", 404: "Not found"}


class Request(HttpRequest):
    """What a view under `requires` is given."""

    user: User
    actor: Actor
    htmx: HtmxDetails


def requires(*roles: Role) -> Callable[[View], View]:
    """Admit someone signed in who has any of these roles. A Refusal becomes an error page."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return _sign_in(request)
            request.actor = Actor.of(request.user, "web")
            try:
                if roles and not any(map(request.user.has_role, roles)):
                    raise Forbidden(f"This needs the {' or '.join(roles)} role.")
                with nullcontext() if request.method == "POST" else planned_afresh():
                    response = view(request, *args, **kwargs)
            except Refusal as refusal:
                heading = HEADINGS.get(refusal.status, "That did not work")
                context = {"heading": heading, "detail": str(refusal)}
                response = render(request, "error.html", context, status=refusal.status)
            patch_cache_control(response, private=True, no_cache=True)
            patch_vary_headers(response, ["HX-Request"])
            return response

        return guarded

    return decorate


def _sign_in(request: Request) -> HttpResponse:
    # htmx would follow a redirect, and put the sign-in page in place of a half-typed note.
    if request.htmx:
        return HttpResponse(status=401)
    sign_in = redirect_to_login(request.get_full_path())
    if typed.texts(request):
        return render(request, "signed_out.html", {"address": sign_in.url}, status=401)
    return sign_in
