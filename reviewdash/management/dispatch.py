"""Runs a Django command, with the database ready and its errors made plain."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches

import django
import psycopg
from django.core.management import BaseCommand, CommandError, get_commands, load_command_class
from django.db import InterfaceError, OperationalError, ProgrammingError

from approvals.errors import Refusal
from reviewdash import db, environment
from reviewdash.db import schema
from reviewdash.errors import SetupError
from reviewdash.postgres import PrivatePostgres

HELP = {"help", "--help", "-h"}
OUR_APPS = {"reviewdash", "approvals"}
INTERNAL = {"prepare", "seed_demo"}
NEED_NO_DATABASE = {"init", "diffsettings", "findstatic", "sendtestemail"}
NEED_NO_TABLES = {"check", "migrate", "prepare"}
# Every Django command takes these, and none of them has a use here.
UNLISTED_OPTIONS = {
    *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback"),
    *("--no-color", "--force-color", "--skip-checks"),
}


def run(name: str, arguments: Sequence[str], *, servers: Sequence[Callable[..., None]]) -> None:
    if name in HELP or "--help" in arguments:
        os.environ.setdefault("REVIEWDASH_SECRET_KEY", "unused")  # asking must create no home
    with _plain_errors():
        django.setup()
        if name in HELP:
            sys.stdout.write(_overview(servers))
            return
        command = _load(name, also=[server.__name__ for server in servers])
        options = vars(command.create_parser("reviewdash", name).parse_args(arguments))
        with ExitStack() as stack:
            if name not in NEED_NO_DATABASE:
                stack.enter_context(_database())
                if _is_ours(name) and name not in NEED_NO_TABLES:
                    schema.require_tables()
            command.execute(*options.pop("args", ()), **options)


def _is_ours(name: str) -> bool:
    return get_commands()[name] in OUR_APPS


def _load(name: str, also: Sequence[str] = ()) -> BaseCommand:
    if name not in get_commands():
        nearest = get_close_matches(name, [*get_commands(), *also], n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else "`reviewdash help` lists them."
        raise SetupError(f"There is no command {name!r}: {hint}")
    command = load_command_class(get_commands()[name], name)
    command.suppressed_base_arguments = UNLISTED_OPTIONS
    return command


def _overview(servers: Sequence[Callable[..., None]]) -> str:
    helps = {server.__name__: server.__doc__ or "" for server in servers}
    ours = sorted(name for name in get_commands() if _is_ours(name) and name not in INTERNAL)
    helps |= {name: _load(name).help for name in ours}
    rows = "".join(f"  {name:<12}{text.partition(chr(10))[0]}\n" for name, text in helps.items())
    return (
        f"usage: reviewdash COMMAND [--help]\n\n{rows}\n"
        "Django's own commands, such as changepassword and dbshell, work too.\n"
    )


@contextmanager
def _database() -> Iterator[None]:
    with ExitStack() as stack:
        if not environment.database_url():
            stack.enter_context(PrivatePostgres(environment.home()).running())
        try:
            db.connect().close()
        except psycopg.Error as error:
            raise SetupError(f"Cannot reach the database: {_first_line(error)}.") from None
        stack.callback(db.close_pool)
        yield


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except Refusal as error:
        raise SetupError(str(error)) from None
    except CommandError as error:
        message = str(error).strip().removeprefix("Error: ")
        ending = "" if message.endswith((".", "?")) or "\n" in message else "."
        raise SetupError(message[:1].upper() + message[1:] + ending) from None
    except (OperationalError, InterfaceError, psycopg.OperationalError) as error:
        raise SetupError(f"The database failed: {_first_line(error)}.") from None
    except (ProgrammingError, psycopg.ProgrammingError) as error:
        if not isinstance(error.__cause__ or error, psycopg.errors.InsufficientPrivilege):
            raise
        raise SetupError(f"The database's role lacks a right: {_first_line(error)}.") from None


def _first_line(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0].removeprefix("connection failed: ")
    return " ".join(line.split()).rstrip(".")
