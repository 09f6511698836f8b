"""A conclusion is stale while one of its sources is closed, suppressed or stale."""

from collections.abc import Sequence
from uuid import UUID

from ebbtide.core.memories import copies, states
from ebbtide.core.memories.read import IS_EXCERPT
from ebbtide.core.scopes import View

# A finished task was not wrong, so decisions made from it stand.
CHANGED = "(s.stale OR s.status = 'suppressed' OR (s.status = 'closed' AND s.kind <> 'task'))"
# A memory does not go stale by replacing, or repeating, its own source.
_OUT_OF_STEP = f"""
SELECT m.id, m.stale,
    m.strategy IS NOT NULL AND NOT {IS_EXCERPT} AND m.kind <> 'cache' AND m.status = 'active' AS regenerable
FROM memory m
WHERE m.id = ANY({{ids}}) AND m.erased_at IS NULL AND m.stale <> EXISTS (
    SELECT FROM edge e JOIN memory s ON s.id = e.source_id
    WHERE e.memory_id = m.id AND e.position <> {copies.POSITION} AND s.superseded_by IS DISTINCT FROM m.id
      AND {CHANGED} OFFSET 0)
ORDER BY m.seq
"""
_THEMSELVES = _OUT_OF_STEP.format(ids="%(ids)s")
_THEIR_CHILDREN = _OUT_OF_STEP.format(
    ids="ARRAY(SELECT DISTINCT memory_id FROM edge WHERE source_id = ANY(%(ids)s))"
)


def begin(tx: View, new_ids: Sequence[UUID]) -> None:
    """Treat new memories as if their sources had changed just after the write, where they did just before."""
    if new_ids:
        _align(tx, _THEMSELVES, new_ids)


def refresh(tx: View, changed: Sequence[UUID]) -> None:
    """Carry a change of these memories' status down their lineage, as far as it makes a difference."""
    while changed:
        changed = _align(tx, _THEIR_CHILDREN, changed)


def _align(tx: View, query: str, ids: Sequence[UUID]) -> list[UUID]:
    rows = tx.rows(query, ids=list(ids))
    states.change(tx, [row.id for row in rows if not row.stale], "stale", "source-changed", stale=True)
    states.change(tx, [row.id for row in rows if row.stale], "fresh", "source-restored", stale=False)
    if queue := [row.id for row in rows if not row.stale and row.regenerable]:
        states.enqueue(tx, queue, "regenerate")
    return [row.id for row in rows]
