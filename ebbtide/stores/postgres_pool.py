"""Lending connections, and replacing one that the server ended while it lay idle.

psycopg's pool connects in the background, so a stopped server or a wrong password would show only as a timeout.
SQLAlchemy's takes longer to import than all else that a recall needs, and pings on every loan.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from queue import Empty, LifoQueue
from types import TracebackType
from typing import Any, Self, TypeVar

import psycopg

from ebbtide.errors import Unavailable
from ebbtide.stores.postgres_errors import classified, translated
from ebbtide.stores.postgres_session import Session
from ebbtide.stores.postgres_sql import Sql

T = TypeVar("T")

WAIT_S = 30
_READ = re.compile(r"[\s(]*(SELECT|WITH)\b(?!.*\b(INSERT|UPDATE|DELETE|MERGE)\b)", re.DOTALL | re.IGNORECASE)


class Pool:
    def __init__(self, connect: Callable[[], Session], size: int) -> None:
        self.connect = connect
        # None is room for a connection. The last one used has the warmest plans.
        self._places: LifoQueue[Session | None] = LifoQueue()
        for _ in range(size):
            self._places.put(None)

    def take(self) -> Session | None:
        try:
            return self._places.get(timeout=WAIT_S)
        except Empty:
            raise Unavailable(
                "Postgres", "Every pooled connection is busy: raise EBBTIDE_POSTGRES_POOL_SIZE."
            ) from None

    def give(self, connection: Session | None) -> None:
        self._places.put(connection)

    def close(self) -> None:
        """Close the connections that are not lent out."""
        idle = []
        with suppress(Empty):
            while True:
                idle.append(self._places.get_nowait())
        for connection in idle:
            self.give(None)
            if connection is not None:
                connection.close()


class Loan(Sql):
    """A connection for the length of a `with` block.

    Its first exchange is made again on a new connection if the old one proves to be gone. So a block that begins
    with a read or with `transaction` costs no extra round trip. One that begins with a write in autocommit, or by
    asking for `connection`, sends an empty statement first: a write whose reply is lost may have been committed.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool, self._bound = pool, {}

    def __enter__(self) -> Self:
        connection = self._pool.take()
        self._untried = connection is not None
        try:
            if connection is None:
                with translated():
                    connection = self._pool.connect()
        except BaseException:
            self._pool.give(None)
            raise
        self._connection = connection
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        # The next borrower must not inherit a transaction. After a failover, a new connection may reach the primary.
        if self._connection.idle and not isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            self._pool.give(self._connection)
        else:
            self._pool.give(None)
            self._connection.close()
        if isinstance(error, psycopg.Error):
            raise classified(error) from None

    @property
    def connection(self) -> Session:  # type: ignore[override]
        if self._untried:
            self.begin_with(Session.say_nothing)
        return self._connection

    def execute(self, query: str, /, **params: Any) -> psycopg.Cursor[Any]:
        if self._untried and _only_reads(query):
            return self.begin_with(lambda connection: connection.execute(query, params, binary=True))
        return self.connection.execute(query, params, binary=True)

    def begin_with(self, repeatable: Callable[[Session], T]) -> T:
        untried, self._untried = self._untried, False
        try:
            return repeatable(self._connection)
        except psycopg.OperationalError:
            if not (untried and self._connection.closed):
                raise
        self._connection.close()
        self._connection = self._pool.connect()
        return repeatable(self._connection)


@lru_cache(maxsize=1024)
def _only_reads(query: str) -> bool:
    return _READ.match(query) is not None
