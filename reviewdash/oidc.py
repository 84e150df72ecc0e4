"""Single sign-on: django-allauth speaks OpenID Connect, and a service keeps the accounts."""

import logging
from typing import Any, NoReturn
from urllib.parse import urlsplit

import requests
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from approvals import config, values
from approvals.errors import Refusal
from approvals.services import single_sign_on

PROVIDER = "sso"
DISCOVERY = "/.well-known/openid-configuration"

logger = logging.getLogger(__name__)


def is_on() -> bool:
    return bool(settings.OIDC_ISSUER)


def issuer() -> str:
    """People paste the issuer with a final slash, or the address of its discovery document."""
    return str(settings.OIDC_ISSUER).removesuffix(DISCOVERY).rstrip("/")


def form_targets() -> list[str]:
    """Browsers hold each redirect after a form to form-action, and providers pass people on."""
    parts = urlsplit(issuer())
    return [f"{parts.scheme}://{parts.netloc}", "https:"] if is_on() else []


class SocialAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(self, request: HttpRequest, *args: Any, **kwargs: Any) -> list[SocialApp]:
        """The environment names the one provider. None can be added through the database."""
        options = {
            "server_url": issuer() + DISCOVERY,
            "oauth_pkce_enabled": True,
            "scope": ["openid", "profile", "email", *config.current().sign_in.scopes],
        }
        app = SocialApp(
            provider="openid_connect",
            provider_id=PROVIDER,
            client_id=settings.OIDC_CLIENT_ID,
            secret=settings.OIDC_CLIENT_SECRET,
            settings=options,
        )
        return [app] if is_on() else []

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        sociallogin.state["process"] = AuthProcess.LOGIN  # Never "connect to whoever is here".
        try:
            sociallogin.user = single_sign_on.admit(_person(**sociallogin.account.extra_data))
        except Refusal as refusal:
            raise ImmediateHttpResponse(_turn_back(request, str(refusal))) from None

    def on_authentication_error(
        self, request: HttpRequest, provider: object, error: str = "", **more: Any
    ) -> NoReturn:
        if error == AuthError.CANCELLED:
            raise ImmediateHttpResponse(_turn_back(request, "The provider did not sign you in."))
        cause = more.get("exception") or request.GET.get("error") or "its state is unknown or old"
        raise ImmediateHttpResponse(_fail(request, cause))


def _person(
    id_token: dict[str, Any] | None = None, userinfo: dict[str, Any] | None = None
) -> single_sign_on.Person:
    """Some providers put a claim only in the ID token, and some only in the user info."""
    id_token, userinfo = id_token or {}, userinfo or {}
    if not id_token.get("sub") or userinfo.get("sub", id_token["sub"]) != id_token["sub"]:
        raise Refusal("The provider did not say who you are.")
    claims = id_token | userinfo
    verified = any(
        source.get("email") == claims.get("email")
        and source.get("email_verified") in (True, "true")
        for source in (id_token, userinfo)
    )
    trusted = config.current().sign_in.trust_email and claims.get("email_verified") is None

    def text(name: str) -> str:
        return values.printable(str(claims.get(name) or "")).strip()

    return single_sign_on.Person(
        issuer=issuer(),
        subject=values.printable(str(claims["sub"])),
        username=text("preferred_username"),
        name=text("name"),
        email=text("email"),
        email_is_verified=verified or trusted,
        claims=claims,
    )


def _turn_back(request: HttpRequest, why: str) -> HttpResponse:
    messages.error(request, why)
    return redirect("account_login")


def _fail(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %r", cause)
    return _turn_back(request, "Single sign-on failed. Try again, or ask an admin to read the log.")


def _step(request: HttpRequest, provider_id: str, view: Any) -> HttpResponse:
    if request.method != "POST" and view is views.login:
        return redirect("account_login")  # Its form-action lets the provider be reached.
    try:
        response: HttpResponse = view(request, PROVIDER)
    except requests.RequestException as error:  # allauth lets it through while discovering.
        return _fail(request, error)
    return response


urlpatterns = [
    path("login/", _step, {"view": views.login}, name="openid_connect_login"),
    path("login/callback/", _step, {"view": views.callback}, name="openid_connect_callback"),
]
