"""Which memories deserve a place in a full tier, whatever the query."""

import math
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from ebbtide.core.memories.rules import confidence
from ebbtide.core.nightly.rules.decay import freshness

# Written for both Postgres and Python, in lower case.
ASKS_TO_BE_KEPT = (
    r"(^|[.!:,;-] +|please +|you to +)("
    r"(remember|(don['’]t|do not|never) forget|keep in mind)"
    r"(( this| that)? *([:.!]|$)| this[ ,]| that(,| (?!you))|,? (i|my|we|our)[ '’])"
    r"|note to self|for future reference)"
)

# What an agent chose to state outranks what it merely logged, however few its words.
KIND = {"episodic": 0.0, "working": 0.6, "semantic": 0.7, "procedural": 0.7, "preference": 0.8, "task": 0.8}
INFORMATION = {"episodic": 1.0}
INFORMATION_OTHERWISE = 0.4
ASKED = 2.0
IMPORTANCE = 2.0
CONFIDENCE = 0.6
USE = 0.4
USES_THAT_COUNT = 8
# Keeping the newest half of a conversation loses half its answers, so age does little more than break ties.
FRESHNESS = 0.05
SUCCESS = 0.6
STALE = -0.3
NO_LONGER_TRUE = -2.0
REPEAT = -3.0
# A summary repeats turns that carry the facts. Below the hot tier it is the better one to keep.
SUMMARY_IN_HOT = -1.0
# A demoted memory must beat the one that it displaces by this much, so that the two never trade places.
PROMOTION_MARGIN = 0.05


class Standing(NamedTuple):
    id: UUID
    seq: int
    kind: str
    status: str
    group_id: UUID | None
    importance: float
    confidence: float
    information: float
    asked: bool
    summary: bool
    stale: bool
    recalls: int
    helped: int
    misled: int
    confirmed_at: datetime
    valid_to: datetime | None


def salience(memory: Standing, now: datetime) -> float:
    fresh = freshness(
        memory.kind,
        now - memory.confirmed_at,
        closed_for=now - memory.valid_to if memory.valid_to else None,
        helped=memory.helped,
        misled=memory.misled,
    )
    uses = min(memory.recalls + 2 * memory.helped, USES_THAT_COUNT)
    return (
        KIND[memory.kind]
        + INFORMATION.get(memory.kind, INFORMATION_OTHERWISE) * memory.information
        + ASKED * memory.asked
        + IMPORTANCE * (memory.importance - 0.5)
        + CONFIDENCE * (memory.confidence - confidence.DEFAULT)
        + USE * math.log1p(uses) / math.log1p(USES_THAT_COUNT)
        + FRESHNESS * fresh
        + SUCCESS * (fresh - 1) * (memory.kind == "procedural")
        + STALE * memory.stale
        + NO_LONGER_TRUE * (memory.status != "active")
    )


def keep(
    incumbents: Iterable[Standing], challengers: Sequence[Standing], room: int, now: datetime, *, hot: bool
) -> Collection[UUID]:
    """The ids that get the tier's `room` places."""
    rising = {each.id for each in challengers}

    def bid(each: Standing) -> float:
        handicap = PROMOTION_MARGIN * (each.id in rising)
        return salience(each, now) - handicap + SUMMARY_IN_HOT * (hot and each.summary)

    bids = sorted(((bid(each), each.seq, each) for each in (*incumbents, *challengers)), reverse=True)
    groups: set[UUID] = set()
    final = []
    for value, seq, each in bids:
        repeats = each.group_id in groups
        if each.group_id is not None:
            groups.add(each.group_id)
        if not (repeats and each.id in rising):
            final.append((value + REPEAT * repeats, seq, each.id))
    return {memory_id for _, _, memory_id in sorted(final, reverse=True)[: max(room, 0)]}
