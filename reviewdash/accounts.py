"""The parts of django-allauth that the site uses."""

from typing import NoReturn

from allauth.account import views
from allauth.account.adapter import DefaultAccountAdapter
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.urls import path

from approvals.admin.password_link import ChoosePassword


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False


def refuse_first_password(request: HttpRequest) -> NoReturn:
    """A password of one's own choosing would outlast removal from single sign-on."""
    raise PermissionDenied("This account has no password to change.")


# No page changes an email address, because it says whose request an approval is.
urlpatterns = [
    path("login/", views.login, name="account_login"),
    path("logout/", views.logout, name="account_logout"),
    path("inactive/", views.account_inactive, name="account_inactive"),
    path("password/change/", views.password_change, name="account_change_password"),
    path("password/set/", refuse_first_password, name="account_set_password"),
    path("password/link/<uidb64>/<token>/", ChoosePassword.as_view(), name="password_link"),
]
