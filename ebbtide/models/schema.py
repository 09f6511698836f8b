"""Bringing a database to this release's schema."""

from typing import Any

import psycopg
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from ebbtide.errors import ConfigurationError

_MIGRATION_LOCK = 0xEBB0


def upgrade(connection: psycopg.Connection[Any], settings: str) -> None:
    """Apply the missing migrations in one transaction. Several processes may call it at once."""
    engine = sa.create_engine("postgresql+psycopg://", creator=lambda: connection, poolclass=sa.StaticPool)
    with engine.begin() as bound:
        bound.exec_driver_sql(settings)
        bound.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        # IF NOT EXISTS would need CREATE on the database even then.
        if not bound.scalar(sa.text("SELECT true FROM pg_namespace WHERE nspname = 'ebbtide'")):
            _create_schema(bound)
        config = Config(attributes={"connection": bound})
        config.set_main_option("script_location", "ebbtide.models:migrations")
        command.upgrade(config, "head")


def _create_schema(bound: sa.Connection) -> None:
    if not bound.scalar(sa.text("SELECT has_database_privilege(current_database(), 'CREATE')")):
        raise ConfigurationError(
            "The role in EBBTIDE_POSTGRES_URL may not create the schema. "
            "Have an administrator run `CREATE SCHEMA ebbtide AUTHORIZATION` that role."
        )
    bound.execute(sa.text("CREATE SCHEMA ebbtide"))
