"""Scopes, memories and lineage, without their content. An erased memory's row is its tombstone."""

from datetime import datetime
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from ebbtide.models.columns import INSTANT, JSON, Table, index, kept, serial

_SHELF = """CASE WHEN erased_at IS NOT NULL OR kind = 'cache' THEN NULL WHEN deleted_at IS NOT NULL THEN 4
 WHEN status = 'closed' THEN 3 WHEN tier = 'hot' THEN 0 WHEN tier = 'warm' THEN 1 ELSE 2 END"""


class Scope(Table, table=True):
    __table_args__ = (index("scope_due", "due_at", "id", where="due_at IS NOT NULL"),)

    id: UUID = kept(sa.Uuid, primary_key=True)
    last_seq: int = kept(sa.BigInteger, "0")
    # The hold of `retract_all`: no memory up to this seq is visible.
    hidden_upto: int = kept(sa.BigInteger, "0")
    # Set when `retract_all` has erased the name. The same name then starts a new scope.
    retired: bool = kept(sa.Boolean, "false")
    policy: dict[str, Any] = kept(JSON, "'{}'")
    # When the night next has work here. Any change sets it to the epoch.
    due_at: datetime | None = kept(INSTANT, null=True)
    # The seqs up to which the night has summarized, and looked for duplicates.
    summarized_upto: int = kept(sa.BigInteger, "0")
    grouped_upto: int = kept(sa.BigInteger, "0")
    # The seq up to which episodes were listed in `unread`.
    extracted_upto: int = kept(sa.BigInteger, "0")
    # How many times recall's view of a memory has changed, and the seqs of the latest, newest first. Set by triggers.
    changes: int = kept(sa.BigInteger, "0")
    changed: list[int] = kept(ARRAY(sa.BigInteger), "'{}'")


class Memory(Table, table=True):
    """A memory, or (kind 'cache') a cache entry, which shares its lineage, holds and erasure."""

    __table_args__ = (
        sa.UniqueConstraint("scope_id", "seq", name="memory_seq"),
        index("memory_shelf", "scope_id", "shelf", "seq", where="shelf IS NOT NULL"),
        index("memory_turn", "scope_id", "thread", "turn", where="turn IS NOT NULL"),
        index("memory_day", "scope_id", "thread", "valid_from", "seq", where="turn IS NOT NULL"),
        index("memory_rare_kind", "scope_id", "kind", where="kind IN ('task', 'preference', 'cache')"),
        index("memory_group", "group_id", where="group_id IS NOT NULL"),
        index("memory_successor", "superseded_by", where="superseded_by IS NOT NULL"),
        index("memory_series", "scope_id", "series", "valid_to", where="series IS NOT NULL"),
        index("memory_constraint", "scope_id", where="kind = 'constraint' AND erased_at IS NULL"),
        index(
            "memory_expiry", "scope_id", "expires_at", where="expires_at IS NOT NULL AND erased_at IS NULL"
        ),
        index("memory_tombstone", "scope_id", "seq", where="erased_at IS NOT NULL"),
        index("memory_idempotency", "idempotency_mac", where="idempotency_mac IS NOT NULL", unique=True),
    )

    id: UUID = kept(sa.Uuid, primary_key=True)
    scope_id: UUID = kept(sa.Uuid)
    # Order of arrival in the scope. Sources are named at the write, so it is also a topological order.
    seq: int = kept(sa.BigInteger)
    kind: str = kept(sa.Text)
    status: str = kept(sa.Text, "'active'")
    tier: str = kept(sa.Text, "'hot'")
    shelf: int | None = kept(sa.SmallInteger, None, sa.Computed(_SHELF, persisted=True), null=True)
    confidence: float = kept(sa.Double)
    importance: float = kept(sa.Double)
    pinned: bool = kept(sa.Boolean)
    stale: bool = kept(sa.Boolean, "false")
    endorsed: bool = kept(sa.Boolean)
    helped: int = kept(sa.Integer, "0")
    misled: int = kept(sa.Integer, "0")
    valid_from: datetime = kept(INSTANT)
    valid_to: datetime | None = kept(INSTANT, null=True)
    superseded_by: UUID | None = kept(sa.Uuid, null=True)
    created_at: datetime = kept(INSTANT)
    confirmed_at: datetime = kept(INSTANT)
    expires_at: datetime | None = kept(INSTANT, null=True)
    deleted_at: datetime | None = kept(INSTANT, null=True)
    erased_at: datetime | None = kept(INSTANT, null=True)
    # Duplicates share the id of one of them.
    group_id: UUID | None = kept(sa.Uuid, null=True)
    # The session as a number (0 for none), and an episode's place in it.
    thread: int = kept(sa.BigInteger)
    turn: int | None = kept(sa.Integer, null=True)
    # The key as a number, which its versions share. Unlike the key, it outlives a prune.
    series: int | None = kept(sa.BigInteger, null=True)
    strategy: str | None = kept(sa.Text, null=True)
    # The seqs of the underived memories that this one rests on; its own where it has no source.
    roots: list[int] = kept(ARRAY(sa.BigInteger))
    idempotency_mac: bytes | None = kept(sa.LargeBinary, null=True)


class Edge(Table, table=True):
    __table_args__ = (index("edge_source", "source_id", "memory_id"),)

    memory_id: UUID = kept(sa.Uuid, primary_key=True)
    source_id: UUID = kept(sa.Uuid, primary_key=True)
    # Its place in `sources`, from 1. 0 marks an earlier version that content was copied from.
    position: int = kept(sa.Integer)


class FarEdge(Table, table=True):
    """A source in another scope. Retraction follows it; staleness, forgetting and the night do not."""

    __tablename__ = "far_edge"
    __table_args__ = (index("far_edge_source", "source_id", "memory_id"),)

    memory_id: UUID = kept(sa.Uuid, primary_key=True)
    source_id: UUID = kept(sa.Uuid, primary_key=True)
    # Numbered together with the memory's edges.
    position: int = kept(sa.Integer)
    # A file can name any id, so no strategy is shown such a source. It may not have been imported yet.
    imported: bool = kept(sa.Boolean, "false")


class Outdating(Table, table=True):
    """A memory says what a fact says, and so is outdated with it.

    That lasts while `by_id`, which probably replaces the fact, can be read. Where `by_id` is the fact
    itself, it lasts while the fact is closed.
    """

    __table_args__ = (index("outdating_fact", "fact_id"),)

    memory_id: UUID = kept(sa.Uuid, primary_key=True)
    fact_id: UUID = kept(sa.Uuid, primary_key=True)
    by_id: UUID = kept(sa.Uuid, primary_key=True)


class Usage(Table, table=True):
    """How often a memory was recalled. Apart from its row, so that recall never takes the scope's lock."""

    memory_id: UUID = kept(sa.Uuid, primary_key=True)
    recalls: int = kept(sa.BigInteger)
    recalled_at: datetime = kept(INSTANT)


class Event(Table, table=True):
    """One change of a memory's state, and its reason."""

    __table_args__ = (index("event_memory", "memory_id", "id"), index("event_scope", "scope_id", "id"))

    id: int = serial()
    scope_id: UUID = kept(sa.Uuid)
    memory_id: UUID = kept(sa.Uuid)
    at: datetime = kept(INSTANT)
    action: str = kept(sa.Text)
    reason: str = kept(sa.Text)
    detail: dict[str, Any] = kept(JSON)
    policy_version: str = kept(sa.Text)


class Proposal(Table, table=True):
    __table_args__ = (
        index("proposal_memory", "memory_id"),
        index("proposal_other", "other_id", where="other_id IS NOT NULL"),
        index("proposal_scope", "scope_id", "state", "created_at"),
    )

    id: UUID = kept(sa.Uuid, primary_key=True)
    scope_id: UUID = kept(sa.Uuid)
    action: str = kept(sa.Text)
    memory_id: UUID = kept(sa.Uuid)
    other_id: UUID | None = kept(sa.Uuid, null=True)
    reason: str = kept(sa.Text)
    detail: dict[str, Any] = kept(JSON)
    # The facts that prompted it. A decided proposal is not made again on the same basis.
    basis: str | None = kept(sa.Text, null=True)
    state: str = kept(sa.Text, "'open'")
    created_at: datetime = kept(INSTANT)
    decided_at: datetime | None = kept(INSTANT, null=True)
