"""Postgres: connections, transactions and the schema's revision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import psycopg

from ebbtide.errors import ConfigurationError
from ebbtide.stores.postgres_errors import translated
from ebbtide.stores.postgres_pool import Loan, Pool
from ebbtide.stores.postgres_session import FOR_A_TRANSACTION, Session
from ebbtide.stores.postgres_sql import Sql as Sql

# Read from the file names, since Alembic is slow to import.
SCHEMA_REVISION = max(
    each.name[:4] for each in Path(__file__).parents[1].glob("models/migrations/versions/*.py")
)

# The first with the role pg_checkpoint, which a scrub asks about.
OLDEST_POSTGRES = 15


class Database:
    def __init__(self, url: str, pool_size: int) -> None:
        self._url = url
        self._pool = Pool(self._open, pool_size)

    def _open(self) -> Session:
        try:
            return Session.open(self._url)
        except psycopg.ProgrammingError:
            raise ConfigurationError(
                "EBBTIDE_POSTGRES_URL must look like postgresql://user:password@host:5432/database."
            ) from None

    def connect(self) -> AbstractContextManager[Sql]:
        """Borrow a connection. Never borrow a second one meanwhile: a full pool would deadlock."""
        return Loan(self._pool)

    @contextmanager
    def transaction(self) -> Iterator[Sql]:
        with self.connect() as sql, ExitStack() as begun:
            sql.begin_with(lambda connection: begun.enter_context(connection.transaction()))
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
        self._pool.close()
