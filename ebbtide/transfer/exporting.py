"""An export: one scope at one instant, without what is held, and with bare tombstones for what is erased."""

from collections.abc import Generator, Iterator
from typing import Any

from ebbtide.client.scope import Scope, opened
from ebbtide.core.memories.far_edges import EVERY_EDGE
from ebbtide.core.scopes import NO_SCOPE, View
from ebbtide.errors import NotFound
from ebbtide.transfer import archive
from ebbtide.transfer.identities import RETRACTIONS

MAX_EVENTS = 1_000
_PAGE = 200


def _exported(name: str) -> str:
    """A cache entry's value stays behind, so the entry matters only where something was made from it."""
    return f"""({name}.erased_at IS NOT NULL OR EXISTS (SELECT FROM visible WHERE id = {name}.id))
        AND ({name}.kind <> 'cache' OR EXISTS (SELECT FROM {EVERY_EDGE} e WHERE source_id = {name}.id))"""


# A cache entry counts as unreadable, since its own scope's export has only a tombstone for it.
_FAR_SOURCES = f"""
SELECT jsonb_build_object('id', e.source_id, 'retractions', (
    SELECT {RETRACTIONS} FROM memory m WHERE m.id = e.source_id
      AND (m.kind = 'cache' OR NOT EXISTS (SELECT FROM visible WHERE id = m.id))
    UNION ALL SELECT '{{}}' FROM banished WHERE id = e.source_id LIMIT 1))
FROM far_edge e WHERE e.memory_id = m.id ORDER BY e.position"""

_NODES = f"""
SELECT m.seq, m.id, m.kind, m.status, m.tier, m.confidence, m.importance, m.pinned, m.endorsed, m.stale,
    m.helped, m.misled, m.valid_from, m.valid_to, m.created_at, m.confirmed_at, m.expires_at, m.deleted_at,
    m.erased_at, m.group_id AS "group", m.strategy, c.text, c.key, c.session, c.environment,
    c.meta AS metadata, c.role, c.speaker, c.subject, c.attribute, c.value, u.recalls, u.recalled_at,
    c.offset_minutes,
    ARRAY(SELECT jsonb_build_array(fact_id, by_id) FROM outdating WHERE memory_id = m.id ORDER BY 1)
        AS outdated_with,
    (SELECT s.id FROM memory s WHERE s.id = m.superseded_by AND {_exported("s")}) AS superseded_by,
    ARRAY(SELECT s.id FROM edge e JOIN memory s ON s.id = e.source_id
          WHERE e.memory_id = m.id AND e.position > 0 AND {_exported("s")} ORDER BY e.position) AS sources,
    (SELECT s.id FROM edge e JOIN memory s ON s.id = e.source_id
     WHERE e.memory_id = m.id AND e.position = 0 AND {_exported("s")}) AS copied_from,
    ARRAY({_FAR_SOURCES}) AS far_sources,
    ARRAY(SELECT s.id FROM memory s WHERE s.scope_id = %(scope)s AND s.seq = ANY(m.roots) AND {_exported("s")}
          ORDER BY s.seq) AS roots,
    ARRAY(SELECT DISTINCT task FROM outbox WHERE memory_id = m.id AND task <> 'index') AS pending,
    ARRAY(SELECT to_jsonb(e) FROM (
        SELECT * FROM event WHERE memory_id = m.id ORDER BY id DESC LIMIT {MAX_EVENTS}) e
        ORDER BY id) AS events
FROM memory m LEFT JOIN usage u ON u.memory_id = m.id LEFT JOIN LATERAL (
    SELECT * FROM content WHERE scope_id = %(scope)s AND seq = m.seq AND m.kind <> 'cache' OFFSET 0) c ON true
WHERE m.scope_id = %(scope)s AND m.seq > %(after)s AND {_exported("m")} ORDER BY m.seq LIMIT {_PAGE}
"""

# A proposal to derive a conclusion again is about a tombstone. Any other hides with its memories.
_PROPOSALS = f"""
SELECT p.*, n.change, n.decided_by, n.note FROM proposal p LEFT JOIN proposal_note n ON n.proposal_id = p.id
WHERE p.scope_id = %(scope)s AND p.id > %(after)s AND p.state <> 'withdrawn' AND p.action <> 'retract'
  AND (EXISTS (SELECT FROM visible WHERE id = p.memory_id) OR (p.action = 'rederive' AND p.state = 'open'))
  AND (p.other_id IS NULL OR EXISTS (SELECT FROM visible WHERE id = p.other_id))
ORDER BY p.id LIMIT {_PAGE}
"""


def records(scope: Scope) -> Generator[archive.Record, None, None]:
    session, ref = opened(scope)
    with session.reading(ref) as view, view.connection.transaction():
        if view.id == NO_SCOPE:
            raise NotFound("There is no such scope. `ebbtide scopes` lists them.")
        view.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield archive.Header(exported_at=view.now, policy=view.overrides)
        for row in _paged(view, _NODES, "seq", 0):
            yield (archive.Tombstone if row["text"] is None else archive.Memory).model_validate(row)
        for row in _paged(view, _PROPOSALS, "id", NO_SCOPE):
            yield archive.Proposal.model_validate(row)
        yield archive.End()


def _paged(view: View, query: str, cursor: str, after: Any) -> Iterator[dict[str, Any]]:
    while page := view.rows(query, after=after):
        yield from (row._asdict() for row in page)
        after = getattr(page[-1], cursor)
