"""What callers get back about the night."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ebbtide.domain.records import Memory

ACTIONS = ("summarized", "extracted", "grouped", "promoted", "demoted", "deleted", "pruned", "proposed")
# A report lists this many changes. Its counts are always whole.
MAX_CHANGES = 10_000
PRUNE_NEEDS_APPROVAL = "prune-needs-approval"


@dataclass(frozen=True)
class Change:
    """`memory_id` is None for a summary that a dry run would write."""

    scope_id: str
    memory_id: str | None
    action: str
    reason: str
    detail: dict[str, Any]


@dataclass(frozen=True)
class Failure:
    scope_id: str
    step: str
    code: str


@dataclass(frozen=True, kw_only=True)
class Report:
    """What `maintain` changed, or would change, and why.

    `counts` has every action, and `reasons` divides those that happened. `withheld` counts what prune
    left for `allow_large_prune`. `complete` is False when a dry run was too large to finish.
    """

    at: datetime
    dry_run: bool
    changed: bool
    scopes: int
    counts: dict[str, int]
    reasons: dict[str, dict[str, int]]
    changes: list[Change]
    withheld: int
    failures: list[Failure]
    complete: bool
    workflow_id: str | None


@dataclass(frozen=True)
class Run:
    """A nightly run over many scopes. `failures` are those that no later run has mended."""

    workflow_id: str
    started_at: datetime
    finished_at: datetime | None
    outcome: str
    scopes: int
    counts: dict[str, int]
    failures: list[Failure]


@dataclass(frozen=True)
class Finding:
    memory: Memory
    recalls: int
    freshness: float


@dataclass(frozen=True)
class Growth:
    """Rates over the last 30 days, carried forward. `days_until_hot_cap` is None if it is not growing."""

    live: int
    written_per_day: float
    removed_per_day: float
    projected_in_a_year: int
    days_until_hot_cap: int | None


@dataclass(frozen=True)
class Review:
    """A scope's retrospective.

    `unsupported` keeps being recalled on no independent evidence; `dormant` is unused but would be costly
    to miss; `due_for_review` are preferences past their date. `census` counts by tier, then by kind.
    """

    census: dict[str, dict[str, int]]
    unsupported: list[Finding]
    dormant: list[Finding]
    due_for_review: list[Finding]
    growth: Growth
