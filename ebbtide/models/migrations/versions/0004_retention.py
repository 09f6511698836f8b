"""Let the night remove old tombstones and audit rows, and record whether a cache server is in use."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

# Rows may leave only from the part of the trail that `installation` declares trimmed.
AUDIT_GUARD = """
DROP TRIGGER audit_append_only ON audit;
CREATE TRIGGER audit_append_only BEFORE UPDATE OR TRUNCATE ON audit
FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE FUNCTION refuse_untrimmed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF (SELECT max(id) FROM removed) > (SELECT audit_trimmed FROM ebbtide.installation) THEN
        RAISE EXCEPTION 'the audit trail is append-only';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER audit_trim_only AFTER DELETE ON audit REFERENCING OLD TABLE AS removed
FOR EACH STATEMENT EXECUTE FUNCTION refuse_untrimmed()
"""


def upgrade() -> None:
    for name, type_, default in (
        ("audit_trimmed", sa.BigInteger(), "0"),
        ("audit_trimmed_hash", sa.LargeBinary(), "''"),
        ("cache_used", sa.Boolean(), "false"),
    ):
        op.add_column("installation", sa.Column(name, type_, nullable=False, server_default=sa.text(default)))
    op.add_column("banished", sa.Column("idempotency_mac", sa.LargeBinary()))
    op.create_index(
        "banished_idempotency",
        "banished",
        ["idempotency_mac"],
        postgresql_where=sa.text("idempotency_mac IS NOT NULL"),
    )
    op.create_index(
        "memory_tombstone", "memory", ["scope_id", "seq"], postgresql_where=sa.text("erased_at IS NOT NULL")
    )
    op.execute(AUDIT_GUARD)
    # No night was ever due in a retired scope, and its tombstones now have one.
    op.execute("UPDATE scope SET due_at = 'epoch' WHERE retired")
