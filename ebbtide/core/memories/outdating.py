"""Marking what a later statement has probably replaced. A mark hides nothing, and ends with its cause."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from ebbtide.core.memories import mentions, states
from ebbtide.core.scopes import View
from ebbtide.domain.detection import DETECTED_KINDS
from ebbtide.domain.strategies import FACT

# The marks on `m` that are in force, each with the memory that replaces the fact, if that can be read.
# They are judged on read, so a hold, an undo or a `reopen` needs to know nothing of them.
IN_FORCE = """
SELECT f.seq AS fact_seq, s.id AS successor, s.seq, s.valid_from FROM outdating o
JOIN LATERAL (SELECT seq, status, superseded_by FROM memory WHERE id = o.fact_id OFFSET 0) f ON true
LEFT JOIN LATERAL (
    SELECT id, seq, valid_from FROM visible
    WHERE id = CASE WHEN o.by_id = o.fact_id THEN f.superseded_by ELSE o.by_id END
      AND deleted_at IS NULL AND status <> 'suppressed' AND (expires_at IS NULL OR expires_at > %(now)s)
    OFFSET 0) s ON true
WHERE o.memory_id = m.id AND CASE WHEN o.by_id = o.fact_id THEN f.status = 'closed' ELSE s.id IS NOT NULL END"""

# A conclusion that a strategy made from many turns was said by none of them.
_SAID_IN = f"""
SELECT s.id AS turn_id, f.id AS fact_id, f.superseded_by FROM memory f
JOIN edge e ON e.memory_id = f.id AND e.position = 1, LATERAL (
    SELECT id FROM memory WHERE id = e.source_id AND turn IS NOT NULL AND erased_at IS NULL OFFSET 0) s
WHERE f.id = ANY(%(ids)s) AND f.kind = ANY(%(kinds)s) AND coalesce(f.strategy, '{FACT}') = '{FACT}'"""


def follow_closing(tx: View, closed: Sequence[UUID]) -> None:
    """Mark the turns that these facts came from, and what else repeated their values."""
    for turn_id, fact_id, successor in tx.rows(_SAID_IN, ids=list(closed), kinds=list(DETECTED_KINDS)):
        mark(tx, [turn_id, *mentions.before(tx, fact_id, successor)], fact_id, fact_id, "fact-closed")


def doubt(tx: View, fact_id: UUID, by_id: UUID, reason: str, detail: Mapping[str, Any]) -> None:
    """Mark a fact that stays open, with its duplicates, their turns, and what else repeated its value."""
    earlier = tx.column(
        f"""SELECT m.id FROM memory m, memory by WHERE m.id = ANY(%(ids)s) AND by.id = %(by)s
            AND m.valid_to IS NULL AND {mentions.said("m")} < {mentions.said("by")}""",
        ids=states.with_duplicates(tx, [fact_id]),
        by=by_id,
    )
    turns = tx.column(_SAID_IN, ids=earlier, kinds=list(DETECTED_KINDS))
    repeating = [each for fact in earlier for each in mentions.before(tx, fact, by_id)]
    mark(tx, [*earlier, *turns, *repeating], fact_id, by_id, reason, detail)


def mark(
    tx: View,
    ids: Sequence[UUID],
    fact_id: UUID,
    by_id: UUID,
    reason: str,
    detail: Mapping[str, Any] | None = None,
) -> None:
    if marked := add(tx, ids, fact_id, by_id):
        about = {"fact": fact_id} | ({} if by_id == fact_id else {"by": by_id})
        states.record(tx, marked, "outdated", reason, about | dict(detail or {}))


def add(tx: View, ids: Sequence[UUID], fact_id: UUID, by_id: UUID) -> list[UUID]:
    return tx.column(
        """INSERT INTO outdating (memory_id, fact_id, by_id) SELECT unnest(%(ids)s::uuid[]), %(fact)s, %(by)s
           ON CONFLICT DO NOTHING RETURNING memory_id""",
        ids=list(ids),
        fact=fact_id,
        by=by_id,
    )


def clear(tx: View, ids: Sequence[UUID], reason: str) -> None:
    """Take the marks off these memories, and off all that was marked along with them."""
    cleared = tx.column(
        "DELETE FROM outdating WHERE memory_id = ANY(%(ids)s) OR fact_id = ANY(%(ids)s) RETURNING memory_id",
        ids=list(ids),
    )
    if cleared:
        states.record(tx, list(set(cleared)), "current", reason)
