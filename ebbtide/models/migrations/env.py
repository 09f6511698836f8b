"""Alembic's entry point. `ebbtide.models.schema` gives it the connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
