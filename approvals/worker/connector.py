"""How Procrastinate reaches the database."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import psycopg
from procrastinate.connector import BaseAsyncConnector, Notify
from procrastinate.exceptions import NoResult
from procrastinate.sync_psycopg_connector import wrap_exceptions
from psycopg.rows import DictRow, dict_row
from psycopg.sql import SQL, Identifier
from psycopg.types.json import JsonbDumper

from reviewdash import db
from reviewdash.db import cursors


class Connector(BaseAsyncConnector):
    """Runs the queue's statements on one connection, and blocks the event loop while it does.

    That loop serves the queue alone, and awaiting a statement costs more than running it. Nor can
    a notification arrive during a fetch, where Procrastinate would forget it.
    """

    def __init__(self, guests: Mapping[str, Callable[[str], None]]) -> None:
        """`guests` hear further channels, since each listening session slows every NOTIFY."""
        self.guests = guests

    async def open_async(self, pool: None = None) -> None:
        self._session = db.connect()
        self._session.adapters.register_dumper(dict, JsonbDumper)

    async def close_async(self) -> None:
        self._session.close()

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        self._execute(query, arguments)

    async def execute_query_one_async(self, query: str, **arguments: Any) -> DictRow:
        if found := self._execute(query, arguments):
            return found[0]
        raise NoResult

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[DictRow]:
        return self._execute(query, arguments)

    @wrap_exceptions()
    def _execute(self, query: str, arguments: dict[str, Any]) -> list[DictRow]:
        return cursors.run(self._session, query, arguments, shape=dict_row)

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        listener = await psycopg.AsyncConnection.connect(**db.connect_kwargs(), autocommit=True)
        async with listener:
            for channel in (*channels, *self.guests):
                await listener.execute(SQL("LISTEN {}").format(Identifier(channel)))
            async for heard in listener.notifies():
                if guest := self.guests.get(heard.channel):
                    guest(heard.payload)
                else:
                    await on_notification(channel=heard.channel, payload=heard.payload)
