"""A key's versions are numbered alike, copied content has lineage, and a summary goes with what it quotes."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

SERIES = """
UPDATE memory m SET series = k.first FROM (
    SELECT scope_id, seq, min(seq) OVER (PARTITION BY scope_id, key) AS first FROM content WHERE key IS NOT NULL) k
WHERE m.scope_id = k.scope_id AND m.seq = k.seq
"""

# A conclusion that was written again took over the key and metadata of the one before, unless that was erased.
COPIES = """
INSERT INTO edge (memory_id, source_id, position)
SELECT m.id, old.id, 0 FROM event e JOIN memory m ON m.id = e.memory_id
JOIN memory old ON old.id = (e.detail ->> 'from')::uuid
LEFT JOIN content c ON c.scope_id = m.scope_id AND c.seq = m.seq
WHERE e.action = 'regenerated' AND NOT starts_with(m.strategy, 'ebbtide.')
  AND (c.seq IS NULL OR c.key IS NOT NULL OR c.environment IS NOT NULL OR c.meta <> '{}')
  AND NOT EXISTS (SELECT FROM event WHERE memory_id = old.id AND action = 'erased' AND id < e.id)
ON CONFLICT DO NOTHING
"""

# The night's own summaries. An application's were written under another rule, and stay.
SUMMARIES = """
WITH quoted AS (
    SELECT m.id, min(s.deleted_at) AS deleted_at, min(s.expires_at) AS expires_at
    FROM memory m JOIN content c USING (scope_id, seq) JOIN edge e ON e.memory_id = m.id
    JOIN memory s ON s.id = e.source_id
    WHERE m.strategy = 'ebbtide.summary@1' AND m.deleted_at IS NULL AND num_nonnulls(s.deleted_at, s.expires_at) > 0
      AND c.meta -> 'sentences' @> jsonb_build_array(jsonb_build_object('sources', jsonb_build_array(s.id)))
    GROUP BY m.id),
changed AS (
    UPDATE memory m SET deleted_at = q.deleted_at, expires_at = least(m.expires_at, q.expires_at)
    FROM quoted q WHERE m.id = q.id RETURNING m.*),
hidden AS (SELECT * FROM changed WHERE deleted_at IS NOT NULL),
due AS (UPDATE scope SET due_at = 'epoch' WHERE id IN (SELECT scope_id FROM changed)),
moved AS (UPDATE keyword k SET shelf = h.shelf FROM hidden h WHERE k.scope_id = h.scope_id AND k.seq = h.seq),
queued AS (INSERT INTO outbox (scope_id, memory_id, task) SELECT scope_id, id, 'index' FROM hidden)
INSERT INTO event (scope_id, memory_id, at, action, reason, detail, policy_version)
SELECT scope_id, id, now(), 'deleted', 'source-forgotten', '{}', 'migration' FROM hidden
"""


def upgrade() -> None:
    op.add_column("memory", sa.Column("series", sa.BigInteger()))
    for statement in (SERIES, COPIES, SUMMARIES):
        op.execute(statement)
    op.create_index(
        "memory_series",
        "memory",
        ["scope_id", "series", "valid_to"],
        postgresql_where=sa.text("series IS NOT NULL"),
    )
