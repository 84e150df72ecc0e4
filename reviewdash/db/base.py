"""Django's pooled Postgres backend, made to recover at once from an outage.

psycopg_pool's own health check costs a round trip, and it sleeps for longer and longer after
each dead connection and each failed attempt to connect. So we check connections here, and have
the pool give up early and be asked again.
"""

import select
import time
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import PoolTimeout

from reviewdash.db import configure

OUTAGE_PATIENCE = 3  # seconds to wait for a database that refuses us: enough for a restart
BUSY_PATIENCE = 30  # seconds to wait while every connection is in use


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> psycopg.Connection[Any]:
        if self.pool:
            # So that the last one given back comes first: its server process is still warm.
            self.pool._pool.rotate()
        started = time.monotonic()
        while True:
            try:
                conn: psycopg.Connection[Any] = super().get_new_connection(conn_params)
            except PoolTimeout:
                self._give_up_if_due(time.monotonic() - started, conn_params)
                continue
            if not self.pool or _is_quiet(conn):
                return conn
            conn.close()
            self.pool.putconn(conn)

    def _give_up_if_due(self, waited: float, conn_params: dict[str, Any]) -> None:
        if waited > BUSY_PATIENCE:
            raise PoolTimeout(f"no database connection came free in {BUSY_PATIENCE} seconds")
        if waited > OUTAGE_PATIENCE and self._pool_is_short():
            psycopg.connect(**conn_params).close()  # raises the cause, which the pool only logs

    def _pool_is_short(self) -> bool:
        assert self.pool
        stats = self.pool.get_stats()
        return bool(stats["pool_size"] < stats["pool_max"])

    def _configure_connection(self, connection: psycopg.Connection[Any]) -> bool:
        configure(connection)
        return bool(super()._configure_connection(connection))  # type: ignore[misc]


def _is_quiet(conn: psycopg.Connection[Any]) -> bool:
    """An idle connection has nothing to read, unless the server has hung up or is about to."""
    if conn.closed:
        return False
    poll = select.poll()
    poll.register(conn.fileno(), select.POLLIN)
    return not poll.poll(0)
