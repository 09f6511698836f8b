"""Why a memory is as it is. All of it works on tombstones, and shows no text that is held."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from ebbtide.core.memories import far_edges, read, versions
from ebbtide.core.memories.far_edges import EVERY_EDGE
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.core.scopes import reading as viewing
from ebbtide.domain.records import Event, Explanation, Forgotten, Lineage, Memory, Node

_PAGE = 500

_NODES = f"""
SELECT m.*, c.text,
    ARRAY(SELECT source_id FROM {EVERY_EDGE} e WHERE memory_id = m.id ORDER BY position) AS sources,
    CASE WHEN m.erased_at IS NOT NULL THEN 'erased' WHEN c.text IS NULL THEN 'held'
         WHEN {read.LIVE} THEN 'live' ELSE 'deleted' END AS existence
FROM memory m LEFT JOIN LATERAL (
    SELECT text FROM content
    WHERE scope_id = %(scope)s AND seq = m.seq AND EXISTS (SELECT FROM visible WHERE id = m.id) OFFSET 0) c ON true
WHERE m.scope_id = %(scope)s AND """
_FAR_NODES = f"""
SELECT m.id, m.scope_id, m.seq, m.kind,
    ARRAY(SELECT source_id FROM {EVERY_EDGE} e WHERE memory_id = m.id ORDER BY position) AS sources,
    CASE WHEN m.erased_at IS NOT NULL THEN 'erased' WHEN NOT EXISTS (SELECT FROM visible WHERE id = m.id) THEN 'held'
         WHEN {read.LIVE} THEN 'live' ELSE 'deleted' END AS existence
FROM memory m WHERE m.id = ANY(%(ids)s) AND m.scope_id <> %(scope)s"""


def walk(start: str, *, down: bool, edges: str = "edge") -> str:
    """SQL that defines `reached(id)`: the ids of `start`, and all that descends from or leads to them."""
    near, far = ("source_id", "memory_id") if down else ("memory_id", "source_id")
    return f"""WITH RECURSIVE reached(id) AS ({start} UNION
        SELECT e.{far} FROM reached, LATERAL (SELECT {far} FROM {edges} e WHERE {near} = reached.id OFFSET 0) e)"""


def why(view: View, memory_id: UUID) -> Explanation:
    row = _row(view, memory_id)
    sources = list(map(str, row.sources))
    events = [
        Event(row.created_at, "written", "derived" if sources else "stated", {"sources": sources}, None)
    ]
    for each in view.rows(
        "SELECT at, action, reason, detail, policy_version FROM event WHERE memory_id = %(id)s ORDER BY id",
        id=memory_id,
    ):
        place = len(events)
        # A hold is recorded only when it is undone, which is after all that happened during it.
        while each.action == "held" and place > 1 and events[place - 1].at > each.at:
            place -= 1
        events.insert(place, Event(*each))
    if row.existence == "deleted" and row.deleted_at is None:
        events.append(Event(row.expires_at, "deleted", "expired", {}, None))
    events += [
        Event(
            each.created_at,
            "held",
            each.reason,
            {"retraction": str(each.id), "state": each.state},
            each.policy_version,
        )
        for each in view.rows(
            """SELECT * FROM retraction r WHERE state <> 'undone' AND ((scope_id = %(scope)s AND cutoff >= %(seq)s)
                   OR id = ANY(ARRAY(SELECT retraction_id FROM hold WHERE memory_id = %(id)s AND active)))""",
            id=memory_id,
            seq=row.seq,
        )
        if row.existence == "held"
    ]
    recalls = view.value("SELECT recalls FROM usage WHERE memory_id = %(id)s", id=memory_id) or 0
    memory = read.by_ids(view, [memory_id]).get(memory_id)
    return Explanation(str(memory_id), row.kind, row.existence, memory, recalls, events)


def history(view: View, memory_id: UUID) -> list[Memory]:
    """The readable versions of the same fact, by event time."""
    _row(view, memory_id)
    once_before = view.column(
        """SELECT jsonb_array_elements_text(detail -> 'predecessors')::uuid FROM event
           WHERE memory_id = %(id)s AND action = 'spliced'""",
        id=memory_id,
    )
    found = read.select(
        view,
        """m.seq = ANY(ARRAY(
               WITH linked AS (SELECT seq FROM memory WHERE id = ANY(%(ids)s))
               SELECT seq FROM linked UNION SELECT seq FROM content WHERE scope_id = %(scope)s AND key = (
                   SELECT key FROM content
                   WHERE scope_id = %(scope)s AND seq = (SELECT seq FROM memory WHERE id = %(id)s))))
           ORDER BY m.valid_from, m.seq""",
        ids=versions.chain(view, [memory_id, *once_before]),
        id=memory_id,
    )
    return list(found.values())


def lineage(view: View, memory_id: UUID) -> Lineage:
    def reached(down: bool) -> list[Node]:
        every = walk("SELECT %(id)s::uuid", down=down, edges=EVERY_EDGE)
        ids = view.column(f"{every} SELECT id FROM reached WHERE id <> %(id)s", id=memory_id)
        rows = view.rows(f"{_NODES} m.id = ANY(%(ids)s) ORDER BY m.seq", ids=ids)
        if len(rows) < len(ids):
            rows = far_edges.in_order(rows + view.rows(_FAR_NODES, ids=ids))
        shown = {memory_id, *ids}
        return [_node(row) if row.scope_id == view.id else _far_node(row, shown) for row in rows]

    return Lineage(_node(_row(view, memory_id)), reached(down=False), reached(down=True))


def nodes(view: View, ids: Sequence[UUID]) -> list[Node]:
    """Those of the ids that are of this scope, in order of writing."""
    return [_node(row) for row in view.rows(f"{_NODES} m.id = ANY(%(ids)s) ORDER BY m.seq", ids=list(ids))]


def forgotten(rt: Runtime, ref: ScopeRef, after: UUID | None = None) -> Iterator[Forgotten]:
    """What has expired, was soft-deleted or was erased, the latest written first."""
    before = None
    if after is not None:
        with viewing(rt, ref) as view:
            before = _row(view, after).seq
    while True:
        with viewing(rt, ref) as view:
            rows = view.rows(
                f"""SELECT n.*, ARRAY(SELECT reason FROM event WHERE memory_id = n.id
                                      AND action IN ('deleted', 'erased') ORDER BY id DESC LIMIT 1) AS reasons
                    FROM ({_NODES} m.seq < %(before)s AND m.kind <> 'cache'
                          AND (m.erased_at IS NOT NULL OR NOT ({read.LIVE})) ORDER BY m.seq DESC LIMIT {_PAGE}) n
                    ORDER BY n.seq DESC""",
                before=before or view.last_seq + 1,
            )
        yield from (_forgotten(row, view.policy.recovery_window) for row in rows)
        if len(rows) < _PAGE:
            return
        before = rows[-1].seq


def _row(view: View, memory_id: UUID) -> Any:
    row = view.row(_NODES + "m.id = %(id)s", id=memory_id)
    if row is None:
        raise read.missing(memory_id)
    return row


def _node(row: Any) -> Node:
    sources = list(map(str, row.sources))
    return Node(str(row.id), row.kind, row.existence, row.text, row.confidence, row.strategy, sources)


def _far_node(row: Any, shown: set[UUID]) -> Node:
    sources = [str(each) for each in row.sources if each in shown]
    return Node(str(row.id), row.kind, row.existence, None, 0.0, None, sources, str(row.scope_id))


def _forgotten(row: Any, window: timedelta) -> Forgotten:
    at = row.erased_at or row.deleted_at or row.expires_at
    reason = row.reasons[0] if row.erased_at or row.deleted_at else "expired"
    until = at + window if row.existence == "deleted" else None
    return Forgotten(str(row.id), row.kind, row.existence, row.text, at, reason, until)
