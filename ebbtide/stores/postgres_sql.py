"""A small query helper."""

from collections.abc import Callable
from typing import Any, TypeVar

import psycopg

from ebbtide.stores.postgres_session import Session

T = TypeVar("T")


class Sql:
    """A connection, in autocommit outside `transaction`. Parameters are named, as in `%(id)s`."""

    def __init__(self, connection: Session, **bound: Any) -> None:
        self.connection = connection
        self._bound = bound

    def execute(self, query: str, /, **params: Any) -> psycopg.Cursor[Any]:
        return self.connection.execute(query, self._bound | params, binary=True)

    def begin_with(self, repeatable: Callable[[Session], T]) -> T:
        """Make an exchange that does no harm if it has to be made again, on another connection."""
        return repeatable(self.connection)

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
