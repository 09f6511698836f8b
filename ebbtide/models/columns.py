"""Column declarations that say what retraction does to the column."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

INSTANT = sa.DateTime(timezone=True)
JSON = postgresql.JSONB()
BY_SCOPE = {"postgresql_partition_by": "HASH (scope_id)"}


class Table(SQLModel, registry=registry()):
    """Has a registry of its own, so that Ebbtide's tables never mix with an application's."""


def kept(type_: Any, default: str | None = None, *args: Any, null: bool = False, **options: Any) -> Any:
    """A column that outlives a retraction, and so may never hold content or a hash of it."""
    server_default = None if default is None else sa.text(default)
    column = sa.Column(
        type_, *args, nullable=null, server_default=server_default, info={"retraction": "kept"}, **options
    )
    return Field(sa_column=column)


def erased(type_: Any, *, null: bool = False, **options: Any) -> Any:
    """A column that retraction empties, and whose files are rewritten by a scrub."""
    return Field(sa_column=sa.Column(type_, nullable=null, info={"retraction": "erased"}, **options))


def serial() -> Any:
    return kept(sa.BigInteger, None, sa.Identity(), primary_key=True)


def index(name: str, *columns: str, where: str | None = None, **options: Any) -> sa.Index:
    return sa.Index(name, *columns, postgresql_where=None if where is None else sa.text(where), **options)
