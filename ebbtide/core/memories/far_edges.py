"""Lineage between scopes.

It has a table of its own because `seq`, `roots` and the lock mean nothing outside a scope. A query
crosses into another scope only where it names that table or `EVERY_EDGE`.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any
from uuid import UUID

from ebbtide.stores.postgres import Sql

EVERY_EDGE = """(SELECT memory_id, source_id, position, false AS far FROM edge
    UNION ALL SELECT memory_id, source_id, position, true FROM far_edge)"""


def granted(sql: Sql, memory_id: UUID) -> set[UUID]:
    """The far sources that the memory's writer had included. Its next version may name them again."""
    return set(
        sql.column("SELECT source_id FROM far_edge WHERE memory_id = %(id)s AND NOT imported", id=memory_id)
    )


def scopes_of(sql: Sql, ids: Sequence[UUID]) -> list[UUID]:
    return sql.column("SELECT DISTINCT scope_id FROM memory WHERE id = ANY(%(ids)s)", ids=list(ids))


def in_order(rows: Sequence[Any]) -> list[Any]:
    """Rows with `id`, `scope_id`, `seq` and `sources`: sources first, and each scope's in long runs."""
    left = {row.id: row for row in rows}
    sorter = TopologicalSorter({row.id: [each for each in row.sources if each in left] for row in rows})
    with suppress(CycleError):  # An edited export can make one. Its members come last.
        sorter.prepare()
    ready: dict[UUID, list[tuple[int, UUID]]] = defaultdict(list)
    ordered: list[Any] = []
    while True:
        for each in sorter.get_ready():
            heapq.heappush(ready[left[each].scope_id], (left[each].seq, each))
        if not ready:
            return [*ordered, *left.values()]
        scope_id = ordered[-1].scope_id if ordered and ordered[-1].scope_id in ready else next(iter(ready))
        _, each = heapq.heappop(ready[scope_id])
        if not ready[scope_id]:
            del ready[scope_id]
        ordered.append(left.pop(each))
        sorter.done(each)
