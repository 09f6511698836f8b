"""Lineage between scopes, and the scopes that a retraction reaches along it."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "far_edge",
        sa.Column("memory_id", sa.Uuid(), primary_key=True),
        sa.Column("source_id", sa.Uuid(), primary_key=True),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("imported", sa.Boolean(), nullable=False, server_default=sa.text("false")),
    )
    op.create_index("far_edge_source", "far_edge", ["source_id", "memory_id"])
    op.add_column(
        "retraction",
        sa.Column("far_scopes", ARRAY(sa.Uuid()), nullable=False, server_default=sa.text("'{}'")),
    )
