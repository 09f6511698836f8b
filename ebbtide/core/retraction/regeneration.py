"""Writing a conclusion again, under a new id, after one of its sources was retracted or changed."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from ebbtide.core.memories import copies, far_edges, read, states, write
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View, locked
from ebbtide.core.scopes import reading as viewing
from ebbtide.domain.checks import validated
from ebbtide.domain.draft import Draft
from ebbtide.domain.records import Memory
from ebbtide.errors import Unavailable

# Each direct source, or the version that has replaced it. A finished task still counts.
# In another scope no later version does: the writer was shown the one that it named, and no other.
_SOURCES = f"""
WITH RECURSIVE walk AS (
    SELECT source_id AS id, position FROM edge WHERE memory_id = %(id)s AND position <> {copies.POSITION}
    UNION SELECT source_id, position FROM far_edge WHERE memory_id = %(id)s AND NOT imported
    UNION SELECT m.superseded_by, walk.position FROM walk JOIN memory m ON m.id = walk.id
          WHERE m.superseded_by <> %(id)s AND m.erased_at IS NULL AND m.scope_id = %(scope)s)
SELECT m.id, EXISTS (SELECT FROM visible WHERE id = m.id) AS readable FROM walk JOIN memory m ON m.id = walk.id
WHERE m.erased_at IS NULL AND m.kind <> 'cache' AND {read.LIVE} AND NOT m.stale
  AND (m.status = 'active' OR (m.status = 'closed' AND m.kind = 'task' AND m.superseded_by IS NULL))
GROUP BY m.id ORDER BY min(walk.position)
"""


def regenerate(rt: Runtime, scope_id: UUID, memory_id: UUID) -> None:
    """Run the memory's strategy on its present sources, outside the lock, and write what it gives."""
    with viewing(rt, scope_id) as view:
        old = _due(view, memory_id)
        registered = old and rt.extensions.strategy_for(old.strategy)
        if not registered:
            return
        ids = _present_sources(view, memory_id)
        found: dict[UUID, Memory] = {}
        for home in far_edges.scopes_of(view, ids):
            found |= read.by_ids(view.at(home), ids)
        previous = read.by_ids(view, [memory_id]).get(memory_id)
    if len(found) < len(ids):
        raise _unsettled()
    name, strategy = registered
    sources = [found[each] for each in ids]
    result = strategy(sources) if sources else None
    with locked(rt, scope_id) as tx:
        if _due(tx, memory_id) is None:
            return
        if _present_sources(tx, memory_id) != ids:
            raise _unsettled()
        if result is None:
            states.record(tx, [memory_id], "not-regenerated", "nothing-follows")
            return
        given = {"text": result} if isinstance(result, str) else dict(result)
        copied = _handed_on(previous, given)
        far = far_edges.granted(tx, memory_id)
        sessions = {None if each in far else found[each].session for each in ids}
        shared = {"session": sessions.pop() if len(sessions) == 1 else None}
        draft = _draft(tx, old, previous, name, sources, shared | copied | given)
        written = write.write(tx, [draft], authority="regenerated", inherited=far)[0]
        new_id = written.id
        if copied and written.outcome == "created":
            copies.record(tx, new_id, memory_id)
        states.record(tx, [memory_id], "regenerated", "source-changed", {"as": new_id})
        states.record(tx, [new_id], "regenerated", "source-changed", {"from": memory_id})
        tx.execute("DELETE FROM outbox WHERE memory_id = %(id)s AND task = 'regenerate'", id=memory_id)
        tx.execute(
            "UPDATE hold SET replaced_by = %(new)s WHERE memory_id = %(id)s AND active AND fate = 'regenerate'",
            new=new_id,
            id=memory_id,
        )


def _due(view: View, memory_id: UUID) -> Any:
    """The memory's row, while it still waits to be written again."""
    row = view.row(
        f"""SELECT *, seq <= (SELECT hidden_upto FROM scope WHERE id = %(scope)s) OR EXISTS (
                SELECT FROM hold WHERE memory_id = m.id AND active AND (target OR m.erased_at IS NULL)) AS held
            FROM memory m WHERE id = %(id)s AND status = 'active' AND {read.LIVE}
              AND (stale OR erased_at IS NOT NULL)
              AND EXISTS (SELECT FROM outbox WHERE memory_id = m.id AND task = 'regenerate')""",
        id=memory_id,
    )
    if row and row.held:  # Written again now, it would outlive the retraction that names it.
        raise _unsettled()
    return row


def _present_sources(view: View, memory_id: UUID) -> list[UUID]:
    rows = view.rows(_SOURCES, id=memory_id)
    if not all(row.readable for row in rows):
        raise _unsettled()
    return [row.id for row in rows]


def _unsettled() -> Unavailable:
    return Unavailable("A source", "It is held by a retraction, or has just changed.")


def _handed_on(previous: Memory | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a stale conclusion that its strategy did not give anew. An erased one has none left."""
    names = [name for name in ("key", "metadata", "environment") if name not in given]
    return {name: value for name in names if (value := getattr(previous, name, None))}


def _draft(
    tx: View,
    old: Any,
    previous: Memory | None,
    name: str,
    sources: Sequence[Memory],
    given: dict[str, Any],
) -> Draft:
    at = old.valid_from if previous is None or old.kind == "episodic" else max(tx.now, old.valid_from)
    # An erased memory has no offset left, so the source that is nearest in time lends its own.
    nearest = previous or min(sources, key=lambda each: abs(each.valid_from - at))
    inherited = {
        "kind": old.kind,
        "importance": old.importance,
        "pinned": old.pinned,
        "at": at.astimezone(nearest.valid_from.tzinfo) if at == old.valid_from else at,
        "ttl": old.expires_at and old.expires_at - tx.now,
    }
    # It descends from all that the strategy was shown, whatever the strategy says.
    fixed = {"sources": sources, "strategy": name, "supersedes": previous, "endorsed": False}
    return validated(Draft, inherited | given | fixed)
