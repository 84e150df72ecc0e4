"""A person's own API tokens."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from approvals import config, durations
from approvals.errors import Invalid
from approvals.forms.tokens import TokenForm
from approvals.queries import tokens
from approvals.services import people
from approvals.views.access import Request, requires


@never_cache
@requires()
def index(request: Request) -> HttpResponse:
    """A new token is in the reply to its POST. A redirect would mean storing it somewhere."""
    form = TokenForm(request.POST if request.method == "POST" else None)
    secret = ""
    if form.is_valid():
        try:
            secret = people.create_token(
                request.user,
                actor=request.actor,
                name=form.cleaned_data["name"],
                read_only=form.cleaned_data["read_only"],
                expires_at=form.expires_at,
            )
            form = TokenForm()
        except Invalid as refusal:
            form.add_error(None, str(refusal))
    context = {
        "form": form,
        "secret": secret,
        "tokens": tokens.unrevoked(request.user),
        "now": timezone.now(),
        "lapse_after": durations.spell(config.current().sign_in.lapse_after),
    }
    return render(request, "tokens/index.html", context)


@require_POST
@requires()
def revoke(request: Request, token_id: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens, pk=token_id)
    people.revoke_token(token, actor=request.actor)
    messages.success(request, f"Revoked {token.name or token}.")
    return redirect("tokens")
