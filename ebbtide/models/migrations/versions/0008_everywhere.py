"""Record `retract_everywhere`, and how many targets a search for look-alikes covered."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "everywhere",
        sa.Column("id", sa.Uuid(), primary_key=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("ref", sa.Text()),
        sa.Column("undo_window", sa.Interval()),
        sa.Column("searched_upto", sa.Uuid(), nullable=False),
        sa.Column("scopes_searched", sa.BigInteger(), nullable=False, server_default=sa.text("0")),
        sa.Column("times_resumed", sa.Integer(), nullable=False, server_default=sa.text("0")),
        sa.Column("undone", sa.Boolean(), nullable=False, server_default=sa.text("false")),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("searched_at", sa.DateTime(timezone=True)),
    )
    op.create_table(
        "everywhere_part",
        sa.Column("everywhere_id", sa.Uuid(), primary_key=True),
        sa.Column("retraction_id", sa.Uuid(), primary_key=True),
    )
    op.add_column("retraction", sa.Column("lookalike_coverage", ARRAY(sa.Integer())))
