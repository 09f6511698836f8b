"""The offset from UTC at which a memory was said."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("content", sa.Column("offset_minutes", sa.SmallInteger(), nullable=True))
    op.execute("ALTER TABLE content ALTER offset_minutes SET STATISTICS 0")
