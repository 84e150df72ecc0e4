"""django-allauth's page for a forgotten password, with its email sent through the outbox."""

from typing import Any

from allauth.account import forms, views
from django.http import HttpRequest

from approvals.services import passwords


class AskForm(forms.ResetPasswordForm):  # type: ignore[misc]
    def save(self, request: HttpRequest, **options: Any) -> None:
        passwords.request_reset(self.cleaned_data["email"])


ask = views.PasswordResetView.as_view(form_class=AskForm)
