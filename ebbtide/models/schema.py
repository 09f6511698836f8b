"""Bringing a database to this release's schema."""

from typing import Any

import psycopg
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

_MIGRATION_LOCK = 0xEBB0


def upgrade(connection: psycopg.Connection[Any]) -> None:
    """Apply the missing migrations in one transaction. Several processes may call it at once."""
    engine = sa.create_engine("postgresql+psycopg://", creator=lambda: connection, poolclass=sa.StaticPool)
    with engine.begin() as bound:
        bound.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        bound.execute(sa.text("CREATE SCHEMA IF NOT EXISTS ebbtide"))
        config = Config(attributes={"connection": bound})
        config.set_main_option("script_location", "ebbtide.models:migrations")
        command.upgrade(config, "head")
