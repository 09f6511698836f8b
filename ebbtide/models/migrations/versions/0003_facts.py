"""Who said a turn, what a fact is about, and what is outdated."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# The turns that facts were drawn from, where those were closed before this revision.
OUTDATED_TURNS = """
INSERT INTO outdating (memory_id, fact_id, by_id)
SELECT s.id, f.id, f.id FROM memory f JOIN edge e ON e.memory_id = f.id AND e.position = 1
JOIN memory s ON s.id = e.source_id
WHERE f.status = 'closed' AND f.kind IN ('semantic', 'preference', 'procedural', 'constraint')
  AND f.strategy IS NULL AND s.turn IS NOT NULL AND s.erased_at IS NULL
"""


def upgrade() -> None:
    for column in ("role", "speaker", "subject", "attribute", "value"):
        op.add_column("content", sa.Column(column, sa.Text(collation="C")))
        op.execute(f"ALTER TABLE content ALTER {column} SET STATISTICS 0")
    op.create_index(
        "content_attribute",
        "content",
        ["scope_id", "attribute", "seq"],
        postgresql_where=sa.text("attribute IS NOT NULL"),
    )
    op.create_table(
        "outdating",
        sa.Column("memory_id", sa.Uuid(), primary_key=True),
        sa.Column("fact_id", sa.Uuid(), primary_key=True),
        sa.Column("by_id", sa.Uuid(), primary_key=True),
    )
    op.create_index("outdating_fact", "outdating", ["fact_id"])
    op.execute(OUTDATED_TURNS)
