"""What a retraction does to each descendant, and the records that it leaves."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal
from uuid import UUID

Reason = Literal["privacy", "secret", "incorrect"]
State = Literal[
    "planned", "held", "waiting", "awaiting_approval", "committed", "completed", "failed", "undone"
]
# gone: a tombstone already. unsupported: mixed, erased, and proposed for deriving again.
Fate = Literal["gone", "erased", "regenerate", "unsupported", "kept"]

# A plan or receipt lists this many ids of a kind. Its counts are always whole, and so is the hold table.
MAX_LISTED = 10_000


@dataclass(frozen=True)
class Plan:
    """What a retraction reaches. `mixed` counts the descendants that also have a source outside it.

    The lists have ids of the retraction's own scope. The counts cover all, and `other_scopes` says how many
    descendants each other scope has, by its id.

    `memory_count`, `derived_count` and `cache_entries` count once each thing that is still stored: the targets,
    their descendants, and the cache entries of either sort. A plan from an earlier release lacks the first two.
    """

    targets: list[str]
    descendants: list[str]
    target_count: int
    descendant_count: int
    mixed: int
    cache_entries: int
    needs_approval: bool
    other_scopes: dict[str, int] = field(default_factory=dict)
    memory_count: int | None = None
    derived_count: int | None = None


@dataclass(frozen=True)
class Held:
    """A held memory. `standing` are its direct sources that no earlier page has erased.

    `copied_from` is the version whose content it took over. That is counted in `source_count` and
    `standing`, though nothing can be concluded from it. An `excerpt` is a fact or a passage of a turn.
    """

    id: UUID
    target: bool
    tombstone: bool
    cache_entry: bool
    current: bool
    regenerable: bool
    source_count: int
    standing: list[UUID]
    copied_from: UUID | None = None
    excerpt: bool = False


def sort_page(page: Iterable[Held], reason: Reason) -> dict[UUID, tuple[Fate, list[UUID]]]:
    """Each memory's fate and surviving sources. The page must have sources before what they led to."""
    fates: dict[UUID, tuple[Fate, list[UUID]]] = {}
    for held in page:
        left = [each for each in held.standing if each not in fates or fates[each][0] == "kept"]
        survivors = [each for each in left if each != held.copied_from]
        fates[held.id] = _fate(held, bool(survivors), len(left) == held.source_count, reason), survivors
    return fates


def _fate(held: Held, supported: bool, whole: bool, reason: Reason) -> Fate:
    if held.tombstone:
        return "gone"
    if held.target or held.cache_entry or held.excerpt:
        return "erased"
    if not supported:
        # A statement that was reworded may be the very correction of its incorrect original.
        reworded = held.copied_from is not None and held.source_count == 1
        return "kept" if reworded and reason == "incorrect" else "erased"
    if held.regenerable and held.current and (not whole or reason != "incorrect"):
        return "regenerate"
    if reason == "incorrect":
        return "kept"
    return "unsupported" if held.current else "erased"
