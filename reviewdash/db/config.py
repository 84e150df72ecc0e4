"""From a URL to an entry of Django's DATABASES."""

from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from reviewdash.errors import SetupError

# A peer that vanishes without a word is noticed in about 25 seconds.
LIBPQ_DEFAULTS = {
    "application_name": "reviewdash",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}


def database(url: str, *, pool_size: int) -> dict[str, Any]:
    # libpq reads the URL, so it means here just what it means to the users' PostgresSaver.
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:  # whose message may quote the password
        raise SetupError(
            "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
        ) from None
    if not given.keys() & {"dbname", "service"}:
        raise SetupError("DATABASE_URL names no database: end it with /DATABASE.")
    return {
        "ENGINE": "reviewdash.db",
        "NAME": given.pop("dbname", ""),
        "USER": given.pop("user", ""),
        "PASSWORD": given.pop("password", ""),
        "HOST": given.pop("host", ""),
        "PORT": given.pop("port", ""),
        "OPTIONS": {
            **LIBPQ_DEFAULTS,
            **given,
            "server_side_binding": True,
            "prepare_threshold": 2,
            # The time-outs are short because the backend asks again: see base.py.
            "pool": {
                "min_size": 1,
                "max_size": pool_size,
                "timeout": 0.5,
                "reconnect_timeout": 0.2,
            },
        },
    }
