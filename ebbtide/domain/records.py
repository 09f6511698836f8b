"""What callers get back about memories."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Protocol
from uuid import UUID

Kind = Literal["working", "task", "episodic", "semantic", "procedural", "preference", "constraint"]
Status = Literal["active", "closed", "suppressed"]
Tier = Literal["hot", "warm", "cold"]
Role = Literal["user", "assistant"]
Existence = Literal["live", "deleted", "held", "erased"]
Outcome = Literal["confirmed", "helped", "misled"]


class HasId(Protocol):
    @property
    def id(self) -> str: ...


# Wherever an id is asked for, the thing that has it will do.
Ref = str | UUID | HasId
Refs = Ref | Iterable[Ref]


@dataclass(frozen=True, kw_only=True)
class Memory:
    id: str
    text: str
    kind: Kind
    key: str | None
    status: Status
    tier: Tier
    confidence: float
    importance: float
    pinned: bool
    valid_from: datetime
    valid_to: datetime | None
    superseded_by: str | None
    contested: bool
    stale: bool
    awaiting_approval: bool
    sources: list[str]
    strategy: str | None
    group: str | None
    session: str | None
    environment: str | None
    metadata: dict[str, Any]
    created_at: datetime
    confirmed_at: datetime
    expires_at: datetime | None
    deleted_at: datetime | None
    helped: int
    misled: int
    endorsed: bool
    counter_evidence: list[str]
    review_at: datetime | None
    role: Role | None = None
    speaker: str | None = None
    subject: str | None = None
    attribute: str | None = None
    outdated: bool = False
    outdated_by: str | None = None

    @property
    def success_rate(self) -> float | None:
        """The share of feedback that said it helped; None before any."""
        return self.helped / (self.helped + self.misled) if self.helped + self.misled else None


@dataclass(frozen=True)
class CacheEntry:
    """A cached value's place in the lineage. Name it in `sources=` of what is made from the value."""

    id: str
    expires_at: datetime


@dataclass(frozen=True)
class Event:
    """One change of state. `action` and `reason` are stable codes."""

    at: datetime
    action: str
    reason: str
    detail: dict[str, Any]
    policy_version: str | None


@dataclass(frozen=True)
class Explanation:
    """Why a memory is as it is. `memory` is None once it is held or erased."""

    id: str
    kind: str
    existence: Existence
    memory: Memory | None
    recalls: int
    events: list[Event]


@dataclass(frozen=True)
class Node:
    """A memory or cache entry in a lineage. `text` is None once it is held or erased.

    One in another scope has that scope's id as `other_scope`, and no text, confidence or strategy.
    """

    id: str
    kind: str
    existence: Existence
    text: str | None
    confidence: float
    strategy: str | None
    sources: list[str]
    other_scope: str | None = None


@dataclass(frozen=True)
class Lineage:
    """A memory, what it came from and what came from it, each in order of writing."""

    node: Node
    ancestors: list[Node]
    descendants: list[Node]


@dataclass(frozen=True)
class Forgotten:
    """A memory that was soft-deleted or erased."""

    id: str
    kind: str
    existence: Existence
    text: str | None
    at: datetime
    reason: str
    restorable_until: datetime | None


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A change that waits for `approve` or `reject`. `other` is the claim that would replace `memory`."""

    id: str
    action: str
    state: Literal["open", "approved", "rejected", "withdrawn"]
    reason: str
    memory_id: str
    other_id: str | None
    memory: Memory | None
    other: Memory | None
    detail: dict[str, Any]
    recovery_window: timedelta
    created_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    note: str | None


@dataclass(frozen=True)
class AuditRow:
    """One attempt of one activity. `outcome` is ok, failed, or lost where the attempt never reported."""

    id: int
    at: datetime
    workflow_id: str
    run_id: str
    activity: str
    attempt: int
    outcome: str
    error_code: str | None
    duration_ms: int
    counts: dict[str, int]
    policy_version: str


@dataclass(frozen=True, kw_only=True)
class ReindexReport:
    """`embedder` is the one in use now. `dropped` counts the old vectors that were deleted."""

    outcome: Literal["completed", "abandoned"]
    embedder: str
    embedder_url: str | None
    indexed: int
    dropped: int
    workflow_id: str
