"""What table definitions cannot say: partitions, statistics, views, the audit guard and the keys."""

import secrets
from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

PARTITIONS = 16
PARTITIONED = ("content", "keyword", "embedding")

VISIBLE = """
CREATE VIEW visible AS
SELECT m.* FROM memory m
WHERE m.erased_at IS NULL
  AND m.seq > (SELECT s.hidden_upto FROM scope s WHERE s.id = m.scope_id)
  AND NOT EXISTS (SELECT FROM hold h WHERE h.memory_id = m.id AND h.active OFFSET 0)
"""

# What the other stores should hold. A saga that failed before its commit has had its evictions
# compensated, so its holds hide memories without keeping them out of those stores.
MIRRORED = """
CREATE VIEW mirrored AS
SELECT m.* FROM memory m
WHERE m.erased_at IS NULL AND NOT EXISTS (
    SELECT FROM hold h WHERE h.memory_id = m.id AND h.active AND (
        SELECT r.state <> 'failed' OR r.committed_at IS NOT NULL FROM retraction r WHERE r.id = h.retraction_id)
    OFFSET 0)
"""

APPEND_ONLY = """
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE EXCEPTION 'the audit trail is append-only'; END $$;
CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()
"""


def upgrade() -> None:
    for table in PARTITIONED:
        for part in range(PARTITIONS):
            op.execute(
                f"CREATE TABLE {table}_{part} PARTITION OF {table} "
                f"FOR VALUES WITH (MODULUS {PARTITIONS}, REMAINDER {part})"
            )
    # ANALYZE would copy samples of content into pg_statistic.
    inspector = sa.inspect(op.get_bind())
    for table in (*PARTITIONED, "scope_name", "proposal_note"):
        for column in inspector.get_columns(table):
            if column["name"] not in ("scope_id", "seq", "shelf", "space_id", "proposal_id"):
                op.execute(f'ALTER TABLE {table} ALTER "{column["name"]}" SET STATISTICS 0')
    # Plan for the largest scope. Among many small ones, the average would make it look cheap to walk a whole
    # scope in search of a few ids.
    for table in ("memory", *(f"{name}_{part}" for name in PARTITIONED for part in range(PARTITIONS))):
        op.execute(f"ALTER TABLE {table} ALTER scope_id SET (n_distinct = 1)")
    for statement in (VISIBLE, MIRRORED, APPEND_ONLY):
        op.execute(statement)
    op.execute(
        sa.text(
            "INSERT INTO installation (id, mac_key, signing_key) VALUES (:id, :mac, :signing)"
        ).bindparams(id=uuid4(), mac=secrets.token_bytes(32), signing=secrets.token_bytes(32))
    )
