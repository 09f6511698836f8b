"""Let a token expire and have a rate limit, and record which ledgers know of its revocation."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("token", sa.Column("expires_at", sa.DateTime(timezone=True)))
    op.add_column("token", sa.Column("rate_limit", sa.Integer()))
    op.add_column("token", sa.Column("rested_at", sa.DateTime(timezone=True)))
    op.add_column("token", sa.Column("noted_in", ARRAY(sa.Uuid())))
