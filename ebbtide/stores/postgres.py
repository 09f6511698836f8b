"""Postgres: a bounded pool, and a small query helper."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.pool import QueuePool

from ebbtide.errors import ConfigurationError
from ebbtide.stores.postgres_errors import translated
from ebbtide.stores.postgres_session import FOR_A_TRANSACTION, Session

T = TypeVar("T")

# Read from the file names, since Alembic is slow to import.
SCHEMA_REVISION = max(
    each.name[:4] for each in Path(__file__).parents[1].glob("models/migrations/versions/*.py")
)

# The first with the role pg_checkpoint, which a scrub asks about.
OLDEST_POSTGRES = 15
# Any restore changes one of these: a physical one or a failover starts a server, and a logical one makes
# the database anew, or makes or truncates the table.
DATABASE_RUN = """concat_ws(' ', pg_postmaster_start_time(), pg_relation_filenode('ledger_mark'),
    (SELECT oid FROM pg_database WHERE datname = current_database()))"""
_POOL_WAIT_S = 30


def array(items: Iterable[object]) -> str:
    """An array parameter, quicker than the driver's adaptation of a list. For numbers and ids, not for text."""
    return "{" + ",".join(map(str, items)) + "}"


class Sql:
    """A connection, in autocommit outside `transaction`. Parameters are named, as in `%(id)s`."""

    def __init__(self, connection: Session, **bound: Any) -> None:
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

    def _open(self) -> Session:
        try:
            return Session.open(self._url)
        except psycopg.ProgrammingError:
            raise ConfigurationError(
                "EBBTIDE_POSTGRES_URL must look like postgresql://user:password@host:5432/database."
            ) from None

    @contextmanager
    def connect(self) -> Iterator[Sql]:
        """Borrow a connection. Never borrow a second one meanwhile: a full pool would deadlock."""
        with translated():
            borrowed = self._pool.connect()
            connection: Any = borrowed.driver_connection
            try:
                yield Sql(connection)
            except psycopg.errors.ReadOnlySqlTransaction:
                borrowed.invalidate()  # After a failover, a new connection may reach the new primary.
                raise
            finally:
                if borrowed.is_valid and not connection.idle:
                    borrowed.invalidate()  # The next borrower must not inherit a transaction.
                borrowed.close()

    @contextmanager
    def transaction(self) -> Iterator[Sql]:
        with self.connect() as sql, sql.connection.transaction():
            yield sql

    @contextmanager
    def apart(self) -> Iterator[Sql]:
        """A connection outside the pool, for long work."""
        with translated(), self._open() as connection:
            yield Sql(connection)

    @contextmanager
    def try_lock(self, number: int) -> Iterator[bool]:
        """Whether an advisory lock was free. If so, it is held meanwhile, on a connection of its own."""
        with self.apart() as sql, sql.connection.transaction():
            sql.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            # With no parameters: their portal would keep a snapshot open, which holds back every vacuum.
            yield sql.connection.execute(f"SELECT pg_try_advisory_xact_lock({number:d})").fetchall()[0][0]

    def migrate(self) -> None:
        """Bring the schema to this release's revision."""
        from ebbtide.models import schema  # Alembic and SQLModel are slow to import.

        self._refuse_newer(self._revision())
        with translated(), self._open() as connection:
            if (version := connection.info.server_version // 10_000) < OLDEST_POSTGRES:
                raise ConfigurationError(f"Ebbtide needs Postgres {OLDEST_POSTGRES} or later, not {version}.")
            connection.autocommit = False
            connection.row_factory = psycopg.rows.tuple_row
            schema.upgrade(connection, FOR_A_TRANSACTION)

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
