"""Addresses that reviewdash calls, and the variables that hold their secrets."""

import base64
import os
import re
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from approvals.errors import ConfigError

SHORTEST_KEY = 16  # In bytes.


def _require_url(text: str) -> str:
    # These messages quote nothing, since what was pasted may be a secret.
    text = text.strip()
    with suppress(ValueError):
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if usable and text.isprintable() and " " not in text and "@" not in parts.netloc:
            return text
    raise ValueError('this needs an address such as "https://example.com/path", with no password')


def _require_variable_name(text: str) -> str:
    text = text.strip()
    if text.startswith(("whsec_", "lsv2_")) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError(
            'this needs the name of an environment variable, such as "ORDERS_SECRET", not its value'
        )
    return text


Url = Annotated[str, AfterValidator(_require_url)]
VariableName = Annotated[str, AfterValidator(_require_variable_name)]  # For keys ending in `_env`.


def secret(variable: str) -> str:
    """Read when it is needed, since only the processes that send have to be given it."""
    if value := os.environ.get(variable, "").strip():
        return value
    raise ConfigError(f"The environment variable {variable} is not set.")


def signing_secret(variable: str) -> str:
    """A secret in the form of Standard Webhooks."""
    value = secret(variable)
    with suppress(ValueError):
        encoded = value.removeprefix("whsec_").rstrip("=")
        if (
            len(base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True))
            >= SHORTEST_KEY
        ):
            return value
    raise ConfigError(
        f"{variable} must be whsec_ and then {SHORTEST_KEY} or more random bytes in base64, "
        'as from: echo "whsec_$(openssl rand -base64 32)".'
    )
