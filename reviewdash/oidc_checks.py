"""What is wrong with the settings for signing in."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import requests
from django.conf import settings
from django.core import checks

from approvals import config
from approvals.errors import ConfigError
from reviewdash import oidc

NEEDED = ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET")
ENDPOINTS = {"authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri"}


def settings_check(**_: Any) -> list[checks.CheckMessage]:
    try:
        return [checks.Error(flaw, id="sign_in.E001") for flaw in _flaws()]
    except ConfigError:  # The command that reads the config reports it.
        return []


def _flaws() -> Iterator[str]:
    sign_in = config.current().sign_in
    missing = [name for name in NEEDED if not getattr(settings, name)]
    if len(missing) == len(NEEDED):
        if not sign_in.passwords:
            yield "Passwords are switched off and OIDC_ISSUER is unset, so nobody can sign in."
        return
    if missing:
        yield f"Single sign-on also needs {' and '.join(missing)}."
    if oidc.is_on() and not _is_secure(oidc.issuer()):
        yield f"OIDC_ISSUER must be an https address, not {settings.OIDC_ISSUER!r}."
    if not any(sign_in.roles.values()):
        yield "Single sign-on would admit nobody: map a role under [sign_in.roles] in the config."


def _is_secure(address: str) -> bool:
    """An ID token is believed because it came from the provider over TLS."""
    try:
        parts = urlsplit(address)
    except ValueError:
        return False
    local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    return local or (parts.scheme == "https" and bool(parts.hostname))


def provider_problem() -> str:
    """Only `check` asks the provider, so that its outage cannot stop `serve` from starting."""
    if not oidc.is_on():
        return ""
    address = oidc.issuer() + oidc.DISCOVERY
    try:
        response = requests.get(address, timeout=10)
        response.raise_for_status()
        found = response.json()
    except requests.RequestException as error:
        return f"Single sign-on cannot read {address}: {error}"
    if not isinstance(found, dict) or not found.keys() >= ENDPOINTS | {"issuer"}:
        return f"{address} does not describe an OpenID Connect provider."
    return ""
