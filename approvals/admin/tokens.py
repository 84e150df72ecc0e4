"""Tokens can be seen and revoked here. Only their holders, and the command line, create them."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.utils import timezone

from approvals.admin.base import Page, actor_of
from approvals.models import Token
from approvals.services import people
from approvals.templatetags.pages import when


@admin.register(Token)
class TokenAdmin(Page):
    list_display = fields = ("prefix", "user", "name", "standing", "created")
    list_display_links = None
    list_select_related = ("user",)
    search_fields = ("user__username", "name", "prefix")
    search_help_text = "A user, a name or a prefix"
    ordering = ("-id",)
    actions = ("revoke",)
    intro = "People create their own tokens. Deactivating a person stops all of theirs."

    @admin.display(description="Status")
    def standing(self, token: Token) -> str:
        if token.revoked_at:
            return "Revoked"
        if token.expires_at and token.expires_at <= timezone.now():
            return "Expired"
        return "Read-only" if token.read_only else "Active"

    @admin.display(description="Created")
    def created(self, token: Token) -> str:
        return when(token.created_at)

    @admin.action(description="Revoke")
    def revoke(self, request: HttpRequest, selected: QuerySet[Any]) -> HttpResponse | None:
        """The confirmation posts the ids that it showed, and never "all that match"."""
        tokens = list(selected.filter(revoked_at=None)[: 10 * self.list_per_page])
        if tokens and "confirmed" not in request.POST:
            return self.render(request, "revoke", title="Revoke tokens", tokens=tokens)
        for token in tokens:
            people.revoke_token(token, actor=actor_of(request))
        messages.success(request, f"Revoked {len(tokens)} token{pluralize(len(tokens))}.")
        return None
