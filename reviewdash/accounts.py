"""Signing in: the parts of django-allauth that the site uses, and who may use a password."""

from typing import Any, NoReturn

from allauth.account import views
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.auth_backends import AuthenticationBackend
from csp.decorators import csp_update
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import include, path

from approvals import config
from approvals.admin.password_link import ChoosePassword
from approvals.models import User
from approvals.views import password_reset
from reviewdash import oidc


def may_use_password(user: User) -> bool:
    """A password of one's own would outlast removal from single sign-on."""
    return config.current().sign_in.passwords and not (user.identity and oidc.is_on())


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False


class Backend(AuthenticationBackend):  # type: ignore[misc]
    def authenticate(self, request: HttpRequest | None, **credentials: Any) -> User | None:
        user: User | None = super().authenticate(request, **credentials)
        return user if user and may_use_password(user) else None

    def get_user(self, user_id: int) -> User | None:
        """Asked at each request, so a session ends when the way it was opened is closed."""
        user: User | None = super().get_user(user_id)
        if user is None or user.has_lapsed():
            return None
        return user if user.identity or may_use_password(user) else None


def require_passwords() -> None:
    if not config.current().sign_in.passwords:
        raise PermissionDenied("Passwords are switched off here. Use single sign-on.")


def sign_in(request: HttpRequest) -> HttpResponseBase:
    if request.method not in ("GET", "HEAD"):
        require_passwords()
    ways = {"sign_in": config.current().sign_in, "single_sign_on": oidc.is_on()}
    view = csp_update({"form-action": oidc.form_targets()})(
        views.LoginView.as_view(extra_context=ways)
    )
    return view(request)


def password_page(request: HttpRequest, view: Any, **parts: str) -> HttpResponse:
    """Every page that changes or resets a password goes through here."""
    require_passwords()
    response: HttpResponse = view(request, **parts)
    return response


def refuse_first_password(request: HttpRequest) -> NoReturn:
    raise PermissionDenied("This account has no password to change.")


# No page changes an email address, because it says whose request an approval is.
urlpatterns = [
    path("login/", sign_in, name="account_login"),
    path("logout/", views.logout, name="account_logout"),
    path("inactive/", views.account_inactive, name="account_inactive"),
    path("oidc/<slug:provider_id>/", include(oidc.urlpatterns)),
    path(
        "password/change/",
        password_page,
        {"view": views.password_change},
        name="account_change_password",
    ),
    path("password/set/", refuse_first_password, name="account_set_password"),
    path(
        "password/link/<uidb64>/<token>/",
        password_page,
        {"view": ChoosePassword.as_view()},
        name="password_link",
    ),
]
reset_urlpatterns = [
    path(
        "password/reset/",
        password_page,
        {"view": password_reset.ask},
        name="account_reset_password",
    ),
    path("password/reset/done/", views.password_reset_done, name="account_reset_password_done"),
]
if settings.EMAIL_URL:  # allauth links to the page wherever it exists.
    urlpatterns += reset_urlpatterns
