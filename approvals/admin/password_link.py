"""Where an emailed link to choose a password leads. Its holder is not signed in."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.views import PasswordResetConfirmView
from django.http import HttpResponse
from django.shortcuts import redirect

from approvals.models import User
from approvals.services import passwords


class ChoosePassword(PasswordResetConfirmView):
    template_name = "account/choose_password.html"

    def get_user(self, uidb64: str) -> User | None:
        user = super().get_user(uidb64)
        return user if isinstance(user, User) and user.is_active else None

    def form_valid(self, form: Any) -> HttpResponse:
        passwords.choose(form.user, form.cleaned_data["new_password1"])
        messages.success(self.request, f"Your password is set. Sign in as {form.user.username}.")
        return redirect("account_login")
