"""The tables and their indexes."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("activity_id", sa.Text(), nullable=False),
        sa.Column("activity", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("scope_ids", postgresql.ARRAY(sa.Uuid()), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("duration_ms", sa.Integer(), nullable=False),
        sa.Column("counts", postgresql.JSONB(), nullable=False),
        sa.Column("policy_version", sa.Text(), nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "audit_attempt", "audit", ["run_id", "activity_id", "attempt"], unique=True, postgresql_where=None
    )
    op.create_index(
        "audit_scopes", "audit", ["scope_ids"], unique=False, postgresql_where=None, postgresql_using="gin"
    )
    op.create_table("banished", sa.Column("id", sa.Uuid(), nullable=False), sa.PrimaryKeyConstraint("id"))
    op.create_table(
        "content",
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("session", sa.Text(collation="C"), nullable=True),
        sa.Column("environment", sa.Text(), nullable=True),
        sa.Column("meta", postgresql.JSONB(), nullable=False),
        sa.PrimaryKeyConstraint("scope_id", "seq"),
        postgresql_partition_by="HASH (scope_id)",
    )
    op.create_index(
        "content_digest", "content", ["scope_id", "digest", "seq"], unique=False, postgresql_where=None
    )
    op.create_index(
        "content_key",
        "content",
        ["scope_id", "key", "at", "seq"],
        unique=False,
        postgresql_where=sa.text("key IS NOT NULL"),
    )
    op.create_index(
        "content_session",
        "content",
        ["scope_id", "session"],
        unique=False,
        postgresql_where=sa.text("session IS NOT NULL"),
    )
    op.create_table(
        "edge",
        sa.Column("memory_id", sa.Uuid(), nullable=False),
        sa.Column("source_id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("memory_id", "source_id"),
    )
    op.create_index("edge_source", "edge", ["source_id", "memory_id"], unique=False, postgresql_where=None)
    op.create_table(
        "embedding",
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("space_id", sa.Integer(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("scope_id", "seq", "space_id"),
        postgresql_partition_by="HASH (scope_id)",
    )
    op.create_table(
        "event",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("memory_id", sa.Uuid(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("detail", postgresql.JSONB(), nullable=False),
        sa.Column("policy_version", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("event_memory", "event", ["memory_id", "id"], unique=False, postgresql_where=None)
    op.create_index("event_scope", "event", ["scope_id", "id"], unique=False, postgresql_where=None)
    op.create_table(
        "hold",
        sa.Column("retraction_id", sa.Uuid(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("memory_id", sa.Uuid(), nullable=False),
        sa.Column("target", sa.Boolean(), nullable=False),
        sa.Column("active", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        sa.Column("fate", sa.Text(), nullable=True),
        sa.Column("replaced_by", sa.Uuid(), nullable=True),
        sa.PrimaryKeyConstraint("retraction_id", "seq"),
    )
    op.create_index("hold_memory", "hold", ["memory_id"], unique=False, postgresql_where=sa.text("active"))
    op.create_table(
        "installation",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("mac_key", sa.LargeBinary(), nullable=False),
        sa.Column("signing_key", sa.LargeBinary(), nullable=False),
        sa.Column("policy_version", sa.Text(), nullable=True),
        sa.Column("audit_rows", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("audit_hash", sa.LargeBinary(), server_default=sa.text("''"), nullable=False),
        sa.Column("drift_cursor", sa.Uuid(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "intent",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("memory_ids", postgresql.ARRAY(sa.Uuid()), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "keyword",
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("shelf", sa.SmallInteger(), nullable=False),
        sa.Column("terms", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("information", sa.REAL(), nullable=False),
        sa.Column("speaker", sa.Text(), nullable=True),
        sa.Column("asks", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("scope_id", "seq"),
        postgresql_partition_by="HASH (scope_id)",
    )
    op.create_index(
        "keyword_shelf_0",
        "keyword",
        ["terms"],
        unique=False,
        postgresql_where=sa.text("shelf = 0"),
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    )
    op.create_index(
        "keyword_shelf_1",
        "keyword",
        ["terms"],
        unique=False,
        postgresql_where=sa.text("shelf = 1"),
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    )
    op.create_index(
        "keyword_shelf_2",
        "keyword",
        ["terms"],
        unique=False,
        postgresql_where=sa.text("shelf = 2"),
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    )
    op.create_index(
        "keyword_shelf_3",
        "keyword",
        ["terms"],
        unique=False,
        postgresql_where=sa.text("shelf = 3"),
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    )
    op.create_index(
        "keyword_shelf_4",
        "keyword",
        ["terms"],
        unique=False,
        postgresql_where=sa.text("shelf = 4"),
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    )
    op.create_table(
        "ledger_mark",
        sa.Column("ledger_id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("ledger_id"),
    )
    op.create_table(
        "memory",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), server_default=sa.text("'active'"), nullable=False),
        sa.Column("tier", sa.Text(), server_default=sa.text("'hot'"), nullable=False),
        sa.Column(
            "shelf",
            sa.SmallInteger(),
            sa.Computed(
                "CASE WHEN erased_at IS NOT NULL OR kind = 'cache' THEN NULL WHEN deleted_at IS NOT NULL THEN 4 "
                " WHEN status = 'closed' THEN 3 WHEN tier = 'hot' THEN 0 WHEN tier = 'warm' THEN 1 ELSE 2 END",
                persisted=True,
            ),
            nullable=True,
        ),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("importance", sa.Double(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("stale", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("endorsed", sa.Boolean(), nullable=False),
        sa.Column("helped", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("misled", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("valid_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("valid_to", sa.DateTime(timezone=True), nullable=True),
        sa.Column("superseded_by", sa.Uuid(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("confirmed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("erased_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("group_id", sa.Uuid(), nullable=True),
        sa.Column("thread", sa.BigInteger(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=True),
        sa.Column("strategy", sa.Text(), nullable=True),
        sa.Column("roots", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("idempotency_mac", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("scope_id", "seq", name="memory_seq"),
    )
    op.create_index(
        "memory_constraint",
        "memory",
        ["scope_id"],
        unique=False,
        postgresql_where=sa.text("kind = 'constraint' AND erased_at IS NULL"),
    )
    op.create_index(
        "memory_day",
        "memory",
        ["scope_id", "thread", "valid_from", "seq"],
        unique=False,
        postgresql_where=sa.text("turn IS NOT NULL"),
    )
    op.create_index(
        "memory_expiry",
        "memory",
        ["scope_id", "expires_at"],
        unique=False,
        postgresql_where=sa.text("expires_at IS NOT NULL AND erased_at IS NULL"),
    )
    op.create_index(
        "memory_group", "memory", ["group_id"], unique=False, postgresql_where=sa.text("group_id IS NOT NULL")
    )
    op.create_index(
        "memory_idempotency",
        "memory",
        ["idempotency_mac"],
        unique=True,
        postgresql_where=sa.text("idempotency_mac IS NOT NULL"),
    )
    op.create_index(
        "memory_rare_kind",
        "memory",
        ["scope_id", "kind"],
        unique=False,
        postgresql_where=sa.text("kind IN ('task', 'preference', 'cache')"),
    )
    op.create_index(
        "memory_shelf",
        "memory",
        ["scope_id", "shelf", "seq"],
        unique=False,
        postgresql_where=sa.text("shelf IS NOT NULL"),
    )
    op.create_index(
        "memory_successor",
        "memory",
        ["superseded_by"],
        unique=False,
        postgresql_where=sa.text("superseded_by IS NOT NULL"),
    )
    op.create_index(
        "memory_turn",
        "memory",
        ["scope_id", "thread", "turn"],
        unique=False,
        postgresql_where=sa.text("turn IS NOT NULL"),
    )
    op.create_table(
        "nightly_failure",
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("error_code", sa.Text(), nullable=False),
        sa.Column("failed_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("scope_id", "step"),
    )
    op.create_table(
        "nightly_run",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("outcome", sa.Text(), server_default=sa.text("'running'"), nullable=False),
        sa.Column("scopes", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("counts", postgresql.JSONB(), server_default=sa.text("'{}'"), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "nightly_run_latest", "nightly_run", ["workflow", "started_at"], unique=False, postgresql_where=None
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("memory_id", sa.Uuid(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("enqueued_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("not_before", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("attempts", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("set_aside", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("outbox_memory", "outbox", ["memory_id"], unique=False, postgresql_where=None)
    op.create_index(
        "outbox_pending",
        "outbox",
        ["scope_id", "id"],
        unique=False,
        postgresql_where=sa.text("NOT set_aside"),
    )
    op.create_table(
        "proposal",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("memory_id", sa.Uuid(), nullable=False),
        sa.Column("other_id", sa.Uuid(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("detail", postgresql.JSONB(), nullable=False),
        sa.Column("basis", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), server_default=sa.text("'open'"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("decided_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("proposal_memory", "proposal", ["memory_id"], unique=False, postgresql_where=None)
    op.create_index(
        "proposal_other",
        "proposal",
        ["other_id"],
        unique=False,
        postgresql_where=sa.text("other_id IS NOT NULL"),
    )
    op.create_index(
        "proposal_scope", "proposal", ["scope_id", "state", "created_at"], unique=False, postgresql_where=None
    )
    op.create_table(
        "proposal_note",
        sa.Column("proposal_id", sa.Uuid(), nullable=False),
        sa.Column("change", postgresql.JSONB(), nullable=True),
        sa.Column("decided_by", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("proposal_id"),
    )
    op.create_table(
        "residue",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("retraction_id", sa.Uuid(), nullable=True),
        sa.Column(
            "xid",
            sa.BigInteger(),
            server_default=sa.text("pg_current_xact_id()::text::bigint"),
            nullable=False,
        ),
        sa.Column("wal_position", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "retraction",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("state", sa.Text(), server_default=sa.text("'held'"), nullable=False),
        sa.Column("settled", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("ref", sa.Text(), nullable=True),
        sa.Column("cutoff", sa.BigInteger(), nullable=True),
        sa.Column("needs_approval", sa.Boolean(), nullable=False),
        sa.Column("plan", postgresql.JSONB(), nullable=False),
        sa.Column("lookalikes", postgresql.ARRAY(sa.Uuid()), nullable=True),
        sa.Column("sinks", postgresql.ARRAY(sa.Text()), server_default=sa.text("'{}'"), nullable=False),
        sa.Column("policy_version", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("undo_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("committed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("receipt", postgresql.JSONB(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "retraction_ref", "retraction", ["ref"], unique=False, postgresql_where=sa.text("ref IS NOT NULL")
    )
    op.create_index(
        "retraction_scope", "retraction", ["scope_id", "created_at"], unique=False, postgresql_where=None
    )
    op.create_index(
        "retraction_unsettled",
        "retraction",
        ["created_at"],
        unique=False,
        postgresql_where=sa.text("NOT settled"),
    )
    op.create_table(
        "scope",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("last_seq", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("hidden_upto", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("retired", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("policy", postgresql.JSONB(), server_default=sa.text("'{}'"), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("summarized_upto", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("grouped_upto", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("extracted_upto", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "scope_due", "scope", ["due_at", "id"], unique=False, postgresql_where=sa.text("due_at IS NOT NULL")
    )
    op.create_table(
        "scope_name",
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
        sa.UniqueConstraint("scope_id"),
    )
    op.create_table(
        "space",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "space_state", "space", ["state"], unique=True, postgresql_where=sa.text("state <> 'retired'")
    )
    op.create_table(
        "token",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("scope_macs", postgresql.ARRAY(sa.LargeBinary()), nullable=False),
        sa.Column("prefix_lengths", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("token_digest", "token", ["digest"], unique=True, postgresql_where=None)
    op.create_index(
        "token_name", "token", ["name"], unique=True, postgresql_where=sa.text("revoked_at IS NULL")
    )
    op.create_table(
        "token_scope",
        sa.Column("token_id", sa.Uuid(), nullable=False),
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("token_id", "scope_id"),
    )
    op.create_table(
        "unread",
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("tries", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("tried_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("scope_id", "seq"),
    )
    op.create_table(
        "usage",
        sa.Column("memory_id", sa.Uuid(), nullable=False),
        sa.Column("recalls", sa.BigInteger(), nullable=False),
        sa.Column("recalled_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("memory_id"),
    )
    op.create_table(
        "wanted",
        sa.Column("scope_id", sa.Uuid(), nullable=False),
        sa.Column("memory_id", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("scope_id", "memory_id"),
    )
