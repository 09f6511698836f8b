"""What an embedder wants before a query and before a passage."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for column in ("query_prefix", "passage_prefix"):
        op.add_column("space", sa.Column(column, sa.Text(), nullable=False, server_default=""))
