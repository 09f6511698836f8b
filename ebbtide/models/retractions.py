"""The state of retraction sagas."""

from datetime import datetime
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from ebbtide.models.columns import INSTANT, JSON, Table, index, kept, serial


class Retraction(Table, table=True):
    __table_args__ = (
        index("retraction_scope", "scope_id", "created_at"),
        index("retraction_unsettled", "created_at", where="NOT settled"),
        index("retraction_ref", "ref", where="ref IS NOT NULL"),
    )

    id: UUID = kept(sa.Uuid, primary_key=True)
    scope_id: UUID = kept(sa.Uuid)
    state: str = kept(sa.Text, "'held'")
    # False while the workflow has something to do. The sweep starts those that are not running.
    settled: bool = kept(sa.Boolean, "false")
    reason: str = kept(sa.Text)
    ref: str | None = kept(sa.Text, null=True)
    # Set for `retract_all`: the scope's last seq at the time.
    cutoff: int | None = kept(sa.BigInteger, null=True)
    # The other scopes in which it holds descendants.
    far_scopes: list[UUID] = kept(ARRAY(sa.Uuid), "'{}'")
    needs_approval: bool = kept(sa.Boolean)
    plan: dict[str, Any] = kept(JSON)
    lookalikes: list[UUID] | None = kept(ARRAY(sa.Uuid), null=True)
    # How many targets the search for them covered: by shared words, and by meaning.
    lookalike_coverage: list[int] | None = kept(ARRAY(sa.Integer), null=True)
    sinks: list[str] = kept(ARRAY(sa.Text), "'{}'")
    policy_version: str = kept(sa.Text)
    created_at: datetime = kept(INSTANT)
    undo_until: datetime = kept(INSTANT)
    committed_at: datetime | None = kept(INSTANT, null=True)
    error_code: str | None = kept(sa.Text, null=True)
    receipt: dict[str, Any] | None = kept(JSON, null=True)


class Hold(Table, table=True):
    """Hides one memory on behalf of one retraction, and afterwards records what became of it."""

    __table_args__ = (index("hold_memory", "memory_id", where="active"),)

    retraction_id: UUID = kept(sa.Uuid, primary_key=True)
    # The memory's seq, or for one that is reached through another scope, a place after every seq.
    seq: int = kept(sa.BigInteger, primary_key=True)
    memory_id: UUID = kept(sa.Uuid)
    target: bool = kept(sa.Boolean)
    active: bool = kept(sa.Boolean, "true")
    fate: str | None = kept(sa.Text, null=True)
    replaced_by: UUID | None = kept(sa.Uuid, null=True)


class Intent(Table, table=True):
    """A write to Qdrant or the cache that may be in flight."""

    id: UUID = kept(sa.Uuid, primary_key=True)
    memory_ids: list[UUID] = kept(ARRAY(sa.Uuid))
    expires_at: datetime = kept(INSTANT)


class Residue(Table, table=True):
    """A transaction that deleted content whose bytes no scrub has removed yet."""

    id: int = serial()
    scope_id: UUID = kept(sa.Uuid)
    retraction_id: UUID | None = kept(sa.Uuid, null=True)
    xid: int = kept(sa.BigInteger, "pg_current_xact_id()::text::bigint")
    # Set once the tables are rewritten: the WAL up to here may still hold the bytes.
    wal_position: int | None = kept(sa.BigInteger, null=True)


class LedgerMark(Table, table=True):
    """How much of an erasure ledger this database has seen. A restored backup has seen less."""

    __tablename__ = "ledger_mark"

    ledger_id: UUID = kept(sa.Uuid, primary_key=True)
    position: int = kept(sa.BigInteger)


class Banished(Table, table=True):
    """An erased memory that has no tombstone: retention removed it, or a restored backup never had it."""

    __table_args__ = (index("banished_idempotency", "idempotency_mac", where="idempotency_mac IS NOT NULL"),)

    id: UUID = kept(sa.Uuid, primary_key=True)
    idempotency_mac: bytes | None = kept(sa.LargeBinary, null=True)
