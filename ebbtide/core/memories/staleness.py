"""A conclusion is stale while one of its sources is closed, suppressed or stale."""

from collections.abc import Sequence
from uuid import UUID

from ebbtide.core.memories import states
from ebbtide.core.scopes import View

# A finished task was not wrong, so decisions made from it stand. Nor does a memory go stale
# by replacing, or repeating, its own source.
_OUT_OF_STEP = """
SELECT m.id, m.stale, m.strategy IS NOT NULL AND m.kind <> 'cache' AND m.status = 'active' AS regenerable
FROM memory m
WHERE m.id = ANY(ARRAY(SELECT DISTINCT memory_id FROM edge WHERE source_id = ANY(%(ids)s)))
  AND m.erased_at IS NULL AND m.stale <> EXISTS (
    SELECT FROM edge e JOIN memory s ON s.id = e.source_id
    WHERE e.memory_id = m.id AND s.superseded_by IS DISTINCT FROM m.id
      AND (s.stale OR s.status = 'suppressed' OR (s.status = 'closed' AND s.kind <> 'task')) OFFSET 0)
ORDER BY m.seq
"""


def refresh(tx: View, changed: Sequence[UUID]) -> None:
    """Carry a change of these memories' status down their lineage, as far as it makes a difference."""
    while changed:
        rows = tx.rows(_OUT_OF_STEP, ids=list(changed))
        states.change(tx, [row.id for row in rows if not row.stale], "stale", "source-changed", stale=True)
        states.change(tx, [row.id for row in rows if row.stale], "fresh", "source-restored", stale=False)
        if queue := [row.id for row in rows if not row.stale and row.regenerable]:
            states.enqueue(tx, queue, "regenerate")
        changed = [row.id for row in rows]
