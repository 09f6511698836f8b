"""What a retraction does to each descendant, and the records that it leaves."""

from collections.abc import Iterable
from dataclasses import dataclass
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
    """What a retraction reaches. `mixed` counts the descendants that also have a source outside it."""

    targets: list[str]
    descendants: list[str]
    target_count: int
    descendant_count: int
    mixed: int
    cache_entries: int
    needs_approval: bool


@dataclass(frozen=True)
class Held:
    """A held memory. `standing` are its direct sources that no earlier page has erased."""

    id: UUID
    target: bool
    tombstone: bool
    cache_entry: bool
    current: bool
    regenerable: bool
    source_count: int
    standing: list[UUID]


def sort_page(page: Iterable[Held], reason: Reason) -> dict[UUID, tuple[Fate, list[UUID]]]:
    """Each memory's fate and surviving sources. The page must have sources before what they led to."""
    fates: dict[UUID, tuple[Fate, list[UUID]]] = {}
    for held in page:
        survivors = [each for each in held.standing if each not in fates or fates[each][0] == "kept"]
        fates[held.id] = _fate(held, len(survivors), reason), survivors
    return fates


def _fate(held: Held, survivors: int, reason: Reason) -> Fate:
    if held.tombstone:
        return "gone"
    if held.target or held.cache_entry or survivors == 0:
        return "erased"
    if held.regenerable and held.current and (survivors < held.source_count or reason != "incorrect"):
        return "regenerate"
    if reason == "incorrect":
        return "kept"
    return "unsupported" if held.current else "erased"
