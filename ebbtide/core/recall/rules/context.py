"""Judging the slots of a recall: which are stale, which repeat a better one, and which are weak."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ebbtide.domain.hits import Hit
from ebbtide.domain.policy import Policy
from ebbtide.domain.wording import same_particulars

# About what a fact scores whose text is a barely plausible answer.
WEAK_SCORE = 0.35
SAME_MEANING = 0.85


@dataclass(frozen=True)
class Flag:
    """`reason` is a stable code. `other_id` is the memory that contests or repeats this one."""

    problem: Literal["stale", "duplicate", "weak"]
    reason: str
    other_id: str | None = None


@dataclass(frozen=True)
class Slot:
    """A hit, and what is wrong with it. A sound slot has no flags."""

    hit: Hit
    flags: list[Flag]


def judge(
    hits: Sequence[Hit],
    challengers: Mapping[str, str],
    cosine: Callable[[Hit, Hit], float],
    policy: Policy,
    now: datetime,
) -> list[Slot]:
    """`challengers` has, for a contested memory, the newer claim that would replace it."""
    slots = []
    for place, hit in enumerate(hits):
        repeats = list(_duplicate(hit, hits[:place], cosine))[:1]
        slots.append(Slot(hit, [*_stale(hit, challengers, now), *repeats, *_weak(hit, policy)]))
    return slots


def _stale(hit: Hit, challengers: Mapping[str, str], now: datetime) -> Iterator[Flag]:
    if hit.outdated:
        yield Flag("stale", "outdated", hit.outdated_by)
    if hit.stale:
        yield Flag("stale", "source-changed")
    if hit.id in challengers:
        yield Flag("stale", "contested", challengers[hit.id])
    if hit.review_at is not None and hit.review_at <= now:
        yield Flag("stale", "review-due")


def _duplicate(hit: Hit, above: Sequence[Hit], cosine: Callable[[Hit, Hit], float]) -> Iterator[Flag]:
    for other in above:
        if cosine(hit, other) >= SAME_MEANING and same_particulars(hit.text, other.text):
            yield Flag("duplicate", "same-meaning", other.id)
        elif hit.sources == [other.id] or other.sources == [hit.id]:
            yield Flag("duplicate", "same-evidence", other.id)


def _weak(hit: Hit, policy: Policy) -> Iterator[Flag]:
    if hit.score < WEAK_SCORE:
        yield Flag("weak", "poor-match")
    if hit.confidence < policy.low_confidence:
        yield Flag("weak", "low-confidence")
    if hit.status == "suppressed" or hit.misled > hit.helped:
        yield Flag("weak", "has-misled")
