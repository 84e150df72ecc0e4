"""Reads EMAIL_URL and EMAIL_FROM."""

import re
from contextlib import suppress
from email.utils import parseaddr
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.mail.backends import smtp

from reviewdash.errors import SetupError

TIME_LIMIT = 15  # Seconds for each step of the exchange.
LOOPBACK = ("localhost", "127.0.0.1", "::1")
USUAL_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465, "smtps": 465}


class Backend(smtp.EmailBackend):
    """Reads EMAIL_URL only to send, so that a wrong one does not keep the site from starting."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**server(settings.EMAIL_URL), timeout=TIME_LIMIT, **options)


def server(url: str) -> dict[str, Any]:
    """The arguments of Django's SMTP backend."""
    with suppress(ValueError):
        parts = urlsplit(url)
        extras = parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme in USUAL_PORTS and parts.hostname and not extras:
            port = parts.port or USUAL_PORTS[parts.scheme]
            # Libraries disagree on what smtps means, so there the port decides.
            from_the_start = parts.scheme == "smtp+ssl" or (
                port == 465 and parts.scheme != "smtp+tls"
            )
            # A password never leaves the machine in the clear.
            upgraded = parts.scheme != "smtp" or (parts.password and parts.hostname not in LOOPBACK)
            return {
                "host": parts.hostname,
                "port": port,
                "username": unquote(parts.username or ""),
                "password": unquote(parts.password or ""),
                "use_ssl": from_the_start,
                "use_tls": bool(upgraded) and not from_the_start,
            }
    raise SetupError(
        "EMAIL_URL must look like smtp://USER:PASSWORD@HOST:PORT, with any /, ? or # in the "
        "password percent-encoded. For TLS, begin with smtp+tls:// or smtp+ssl://."
    )


def sender(text: str) -> str:
    if text.isprintable() and re.fullmatch(r"[^@\s]+@[^@\s]+", parseaddr(text)[1]):
        return text
    raise SetupError(
        "EMAIL_FROM must be an address, such as approvals@example.com "
        "or Approvals <approvals@example.com>."
    )
