"""How a retraction reaches into other scopes.

There is one saga, whose holds may lie in any scope, so one row decides the commit and one undo releases all.
A saga for each scope could not sort a lineage that leaves a scope and comes back.
"""

from typing import Any
from uuid import UUID

from ebbtide.core.memories import far_edges
from ebbtide.core.memories.far_edges import EVERY_EDGE
from ebbtide.core.scopes import View

# What lies beyond a far edge is held in places from here on, after every seq of the retraction's own scope.
FIRST_PLACE = 10**15

_BEYOND = f"""
WITH RECURSIVE reached(id, far) AS (
    SELECT unnest(%(targets)s::uuid[]), false WHERE EXISTS (SELECT FROM far_edge)
    UNION SELECT e.memory_id, true FROM memory s JOIN far_edge e ON e.source_id = s.id
          WHERE %(cutoff)s::bigint > 0 AND s.scope_id = %(scope)s AND s.seq <= %(cutoff)s::bigint
    UNION SELECT e.memory_id, reached.far OR e.far FROM reached, LATERAL (
        SELECT memory_id, far FROM {EVERY_EDGE} e WHERE source_id = reached.id OFFSET 0) e)
SELECT m.*, ARRAY(SELECT source_id FROM {EVERY_EDGE} e WHERE memory_id = m.id) AS sources
FROM (SELECT id FROM reached WHERE far EXCEPT SELECT unnest(%(targets)s::uuid[])) beyond, LATERAL (
    SELECT id, scope_id, seq FROM memory WHERE id = beyond.id OFFSET 0) m
WHERE m.scope_id <> %(scope)s OR m.seq > %(cutoff)s::bigint
"""


def beyond(view: View, targets: list[UUID], cutoff: int, *, lock: bool) -> list[Any]:
    """What descends by way of a far edge from the targets, or from the scope up to `cutoff`, sources first.

    With `lock` it is walked until it lies within the locked scopes, and then nothing can add to it.
    """
    while True:
        rows = view.rows(_BEYOND, targets=targets, cutoff=cutoff)
        if not (lock and view.lock_too(row.scope_id for row in rows)):
            return far_edges.in_order(rows)


def lock_scopes(tx: View, retraction_id: UUID) -> list[UUID]:
    """Lock every scope in which the retraction has holds, and give their ids."""
    ids = tx.column(
        "SELECT unnest(far_scopes || scope_id) FROM retraction WHERE id = %(id)s", id=retraction_id
    )
    tx.lock_too(ids)
    return ids
