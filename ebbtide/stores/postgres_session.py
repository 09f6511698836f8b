"""Giving every statement Ebbtide's settings, on a server of its own or on one that a pooler lends.

A pooler in transaction mode lends another server for each transaction, and then lends it to someone else. So
nothing may outlast a transaction there: no setting, prepared statement, session lock or LISTEN.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import psycopg
from psycopg.rows import namedtuple_row

from ebbtide.stores.postgres_deadline import WatchedConnection

_SETTINGS = (
    "search_path = ebbtide",
    "timezone = 'UTC'",
    "jit = off",
    # Every query is written for an index. A plan that was cached while a table was small would otherwise scan
    # it whole as it grows, until the next ANALYZE. Such a plan can still hash a whole index or every partition,
    # so `OFFSET 0` keeps a subquery as one lookup a row wherever EXPLAIN shows that it would.
    "enable_seqscan = off",
    "idle_in_transaction_session_timeout = '2min'",
)
FOR_A_TRANSACTION = "; ".join(f"SET LOCAL {each}" for each in _SETTINGS)
_FOR_A_SESSION = "; ".join(
    f"SET {each}" for each in (*_SETTINGS, "default_transaction_isolation = 'read committed'")
)
_IDLE = psycopg.pq.TransactionStatus.IDLE


class Session(WatchedConnection):
    """Outside a transaction, use `execute` and not a cursor."""

    pooled = False

    @classmethod
    def open(cls, url: str) -> Self:
        session = super().open(url)
        try:
            session._prepare()
        except BaseException:
            session.close()
            raise
        return session

    def _prepare(self) -> None:
        # A pooler greets its client before it has chosen a server, so it has to invent a process id.
        if self.execute("SELECT pg_backend_pid()", prepare=False).fetchone() == (self.info.backend_pid,):
            self.execute(_FOR_A_SESSION, prepare=False)
        else:
            self.pooled, self.prepare_threshold = True, None
            self.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        self.row_factory = namedtuple_row

    @property
    def idle(self) -> bool:
        return self.pgconn.transaction_status == _IDLE

    def execute(self, *args: Any, **kwargs: Any) -> psycopg.Cursor[Any]:
        if not (self.pooled and self.idle and self.autocommit):
            return super().execute(*args, **kwargs)
        # Not `transaction`, which would take one more round trip.
        try:
            super().execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {FOR_A_TRANSACTION}")
            cursor = super().execute(*args, **kwargs)
        except BaseException:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.INERROR:
                self.rollback()
            elif not self.idle:
                self.close()
            raise
        self.commit()
        return cursor

    @contextmanager
    def transaction(self, *args: Any, **kwargs: Any) -> Iterator[psycopg.Transaction]:
        bare = self.pooled and self.idle
        with super().transaction(*args, **kwargs) as transaction:
            if bare:
                self.execute(FOR_A_TRANSACTION)
            yield transaction
