"""Tells a database in trouble, which passes, from a thread that would fail every time."""

import logging
import time
from collections.abc import Callable
from typing import Any

import psycopg
from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)

OUTAGES = (OperationalError, InterfaceError, psycopg.OperationalError)
TOO_LARGE = "54"  # The class of SQLSTATE for data past one of Postgres's limits.


def explain(error: Exception, session: psycopg.Connection[Any]) -> bool:
    """Whether the database is to blame. `session` is the connection on which the work began."""
    state = getattr(error.__cause__ or error, "sqlstate", None) or ""
    return session.closed or (isinstance(error, OUTAGES) and not state.startswith(TOO_LARGE))


def report(error: Exception) -> None:
    logger.warning("The database is out of reach: %s", str(error).strip().partition("\n")[0])


def outlast(work: Callable[[], object]) -> None:
    """Do the work, as often as it takes for the database to be there."""
    while True:
        try:
            work()
            return
        except OUTAGES as error:
            report(error)
        finally:
            connection.close()
        time.sleep(1)


def guarded(work: Callable[..., object], *args: Any, **kwargs: Any) -> None:
    """What fails here is still due, and a round brings it up again."""
    try:
        work(*args, **kwargs)
    except OUTAGES as error:
        report(error)
    except Exception:
        logger.exception("A job failed.")
    finally:
        connection.close()
