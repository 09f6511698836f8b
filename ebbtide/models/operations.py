"""The tables that run an installation: its keys, its vector spaces, the outbox and the audit trail."""

from datetime import datetime
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from ebbtide.models.columns import INSTANT, JSON, Table, index, kept, serial


class Installation(Table, table=True):
    """One row."""

    id: UUID = kept(sa.Uuid, primary_key=True)
    mac_key: bytes = kept(sa.LargeBinary)
    signing_key: bytes = kept(sa.LargeBinary)
    policy_version: str | None = kept(sa.Text, null=True)
    # The end of the audit trail, so that rows cut from it show, and leave a gap for good.
    audit_rows: int = kept(sa.BigInteger, "0")
    audit_hash: bytes = kept(sa.LargeBinary, "''")
    # The last row that retention removed from its start, which the rest of the chain hangs from.
    audit_trimmed: int = kept(sa.BigInteger, "0")
    audit_trimmed_hash: bytes = kept(sa.LargeBinary, "''")
    # Whether any process has put a value in a cache server.
    cache_used: bool = kept(sa.Boolean, "false")
    drift_cursor: UUID | None = kept(sa.Uuid, null=True)


class Space(Table, table=True):
    """One embedder and its Qdrant collection. Recall uses the active one; a reindex fills another."""

    __table_args__ = (index("space_state", "state", where="state <> 'retired'", unique=True),)

    id: int = kept(sa.Integer, None, sa.Identity(), primary_key=True)
    model: str = kept(sa.Text)
    url: str | None = kept(sa.Text, null=True)
    collection: str = kept(sa.Text)
    state: str = kept(sa.Text)
    query_prefix: str = kept(sa.Text, "''")
    passage_prefix: str = kept(sa.Text, "''")


class Outbox(Table, table=True):
    """Work for the write workflow: 'index', 'extract' (facts from a turn), 'detect' (change) or 'regenerate'."""

    __table_args__ = (
        index("outbox_pending", "scope_id", "id", where="NOT set_aside"),
        index("outbox_memory", "memory_id"),
    )

    id: int = serial()
    scope_id: UUID = kept(sa.Uuid)
    memory_id: UUID = kept(sa.Uuid)
    task: str = kept(sa.Text)
    enqueued_at: datetime = kept(INSTANT, "now()")
    not_before: datetime = kept(INSTANT, "now()")
    attempts: int = kept(sa.Integer, "0")
    set_aside: bool = kept(sa.Boolean, "false")
    error_code: str | None = kept(sa.Text, null=True)


class Audit(Table, table=True):
    """One attempt of one activity. Never changed, and each hash covers the one before."""

    __table_args__ = (
        index("audit_attempt", "run_id", "activity_id", "attempt", unique=True),
        index("audit_scopes", "scope_ids", postgresql_using="gin"),
    )

    id: int = kept(sa.BigInteger, primary_key=True, autoincrement=False)
    at: datetime = kept(INSTANT)
    workflow_id: str = kept(sa.Text)
    run_id: str = kept(sa.Text)
    activity_id: str = kept(sa.Text)
    activity: str = kept(sa.Text)
    attempt: int = kept(sa.Integer)
    scope_ids: list[UUID] = kept(ARRAY(sa.Uuid))
    outcome: str = kept(sa.Text)
    error_code: str | None = kept(sa.Text, null=True)
    duration_ms: int = kept(sa.Integer)
    counts: dict[str, Any] = kept(JSON)
    policy_version: str = kept(sa.Text)
    hash: bytes = kept(sa.LargeBinary)
