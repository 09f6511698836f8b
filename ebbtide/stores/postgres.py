"""Postgres: a bounded pool, a small query helper, and driver errors stripped of content."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from psycopg.rows import namedtuple_row
from sqlalchemy import exc
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.pool import QueuePool

from ebbtide.errors import ConfigurationError, EbbtideError, Unavailable
from ebbtide.stores.postgres_deadline import WatchedConnection

T = TypeVar("T")

# Read from the file names, since Alembic is slow to import.
SCHEMA_REVISION = max(
    each.name[:4] for each in Path(__file__).parents[1].glob("models/migrations/versions/*.py")
)

# Every query is written for an index. Plans that were cached while a table was empty would
# otherwise scan it whole as it grows, until the next ANALYZE.
_SESSION = """
SET search_path = ebbtide; SET timezone = 'UTC'; SET jit = off; SET enable_seqscan = off;
SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '2min'
"""
_POOL_WAIT_S = 30


class DatabaseError(EbbtideError):
    """Postgres refused a statement. Its own message can quote the row, so only the code is passed on."""

    code = "database-error"


class Sql:
    """A connection, in autocommit outside `transaction`. Parameters are named, as in `%(id)s`."""

    def __init__(self, connection: psycopg.Connection[Any], **bound: Any) -> None:
        self.connection = connection
        self._bound = bound

    def execute(self, query: str, /, **params: Any) -> psycopg.Cursor[Any]:
        return self.connection.execute(query, self._bound | params, binary=True)

    def rows(self, query: str, /, **params: Any) -> list[Any]:
        """The result as named tuples."""
        return self.execute(query, **params).fetchall()

    def records(self, type_: Callable[..., T], query: str, /, **params: Any) -> list[T]:
        """The result as a type whose fields are the query's columns, in order."""
        return [type_(*row) for row in self.rows(query, **params)]

    def row(self, query: str, /, **params: Any) -> Any:
        return self.execute(query, **params).fetchone()

    def column(self, query: str, /, **params: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, **params)]

    def value(self, query: str, /, **params: Any) -> Any:
        row = self.row(query, **params)
        return None if row is None else row[0]


class Database:
    def __init__(self, url: str, pool_size: int) -> None:
        self._url = url
        # psycopg's own pool connects in the background, so a stopped server or a wrong password would
        # show only as a timeout. This one connects in the caller's thread.
        self._pool = QueuePool(
            self._open,  # type: ignore[arg-type]
            pool_size=pool_size,
            max_overflow=0,
            timeout=_POOL_WAIT_S,
            use_lifo=True,
            reset_on_return=None,
            pre_ping=True,
            dialect=PGDialect_psycopg(dbapi=psycopg),  # type: ignore[no-untyped-call]
        )

    def _open(self) -> psycopg.Connection[Any]:
        connection = WatchedConnection.open(self._url)
        connection.execute(_SESSION, prepare=False)
        connection.row_factory = namedtuple_row
        return connection

    @contextmanager
    def connect(self) -> Iterator[Sql]:
        """Borrow a connection. Never borrow a second one meanwhile: a full pool would deadlock."""
        with _translated():
            borrowed = self._pool.connect()
            connection: Any = borrowed.driver_connection
            try:
                yield Sql(connection)
            finally:
                if connection.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                    borrowed.invalidate()  # The next borrower must not inherit a transaction.
                borrowed.close()

    @contextmanager
    def transaction(self) -> Iterator[Sql]:
        with self.connect() as sql, sql.connection.transaction():
            yield sql

    @contextmanager
    def apart(self) -> Iterator[Sql]:
        """A connection outside the pool, for long work whose settings and locks must end with it."""
        with _translated(), self._open() as connection:
            yield Sql(connection)

    def migrate(self) -> None:
        """Bring the schema to this release's revision."""
        from ebbtide.models import schema  # Alembic and SQLModel are slow to import.

        self._refuse_newer(self._revision())
        with _translated(), self._open() as connection:
            connection.autocommit = False
            connection.row_factory = psycopg.rows.tuple_row
            schema.upgrade(connection)

    def require_schema(self) -> None:
        found = self._revision()
        self._refuse_newer(found)
        if found != SCHEMA_REVISION:
            raise ConfigurationError(
                "The database's schema is missing or out of date. Run `ebbtide migrate`."
            )

    def _revision(self) -> str | None:
        with self.connect() as sql:
            if sql.value("SELECT to_regclass('alembic_version')::text") is None:
                return None
            return sql.value("SELECT version_num FROM alembic_version")  # type: ignore[no-any-return]

    @staticmethod
    def _refuse_newer(found: str | None) -> None:
        if found is not None and found > SCHEMA_REVISION:
            raise ConfigurationError(
                f"The database has schema {found}, and this release knows up to {SCHEMA_REVISION}. "
                "Upgrade Ebbtide."
            )

    def close(self) -> None:
        self._pool.dispose()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError:
        raise Unavailable(
            "Postgres", "Every pooled connection is busy: raise EBBTIDE_POSTGRES_POOL_SIZE."
        ) from None
    except (psycopg.Error, exc.DBAPIError) as error:
        cause = error.orig if isinstance(error, exc.DBAPIError) else error
        raise _without_content(cause) from None


def _without_content(error: BaseException | None) -> EbbtideError:
    state = getattr(error, "sqlstate", None) or ""
    # Class 54 (a limit was exceeded) is an OperationalError that no retry can cure.
    if (isinstance(error, psycopg.OperationalError) and not state.startswith("54")) or state == "25P03":
        if not state and any(hint in str(error) for hint in ("authentication failed", "does not exist")):
            return Unavailable(
                "Postgres", "It refused the user, password or database in EBBTIDE_POSTGRES_URL."
            )
        return Unavailable("Postgres")
    # Class 42 is about the statement or a privilege, and values are never part of a statement.
    detail = (
        f" {error.diag.message_primary}" if isinstance(error, psycopg.Error) and state[:2] == "42" else ""
    )
    return DatabaseError(
        f"Postgres refused a statement: {type(error).__name__} ({state or 'no code'}).{detail}"
    )
