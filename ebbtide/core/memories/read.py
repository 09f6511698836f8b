"""Memories as callers see them. Everything here goes through the `visible` view, which applies the holds."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any
from uuid import UUID

from ebbtide.core.memories import copies, outdating
from ebbtide.core.memories.far_edges import EVERY_EDGE
from ebbtide.core.scopes import View
from ebbtide.domain import zones
from ebbtide.domain.records import Memory
from ebbtide.domain.strategies import EXCERPTS, PASSAGE
from ebbtide.errors import NotFound

# Expiry is judged on read, so it holds while no worker runs.
LIVE = "m.deleted_at IS NULL AND (m.expires_at IS NULL OR m.expires_at > %(now)s)"
# A summary, the night's or an application's, retells its sources.
IS_SUMMARY = f"""(m.strategy IS NOT NULL AND m.strategy <> '{PASSAGE}'
    AND (m.kind = 'episodic' OR strpos(m.strategy, 'summar') > 0))"""
FIRST_SOURCE_SEQ = """(
    SELECT seq FROM memory WHERE id = (SELECT source_id FROM edge WHERE memory_id = m.id AND position = 1))"""
IS_EXCERPT = f"coalesce(m.strategy IN {EXCERPTS!r}, false)"
OFFSET_MINUTES = "(SELECT offset_minutes FROM content WHERE scope_id = %(scope)s AND seq = m.seq)"
# A contest with a held memory shows once the hold is undone.
CONTESTED = """(
    EXISTS (SELECT FROM proposal p WHERE p.memory_id = m.id AND p.state = 'open' AND p.action = 'supersede'
              AND EXISTS (SELECT FROM visible WHERE id = p.other_id OFFSET 0) OFFSET 0)
    OR EXISTS (SELECT FROM proposal p WHERE p.other_id = m.id AND p.state = 'open'
                 AND EXISTS (SELECT FROM visible WHERE id = p.memory_id OFFSET 0) OFFSET 0))"""
# Behind a subquery the list's length is unknown, so one plan serves every call.
_BY_IDS = "m.id = ANY((SELECT %(ids)s::uuid[])::uuid[])"

OWN_COLUMNS = """m.seq, m.id::text, c.text, m.kind, c.key, m.status, m.tier, m.confidence, m.importance, m.pinned,
    m.valid_from, m.valid_to, m.superseded_by::text, m.stale, m.strategy, m.group_id::text AS "group",
    c.session, c.environment, c.meta AS metadata, m.created_at, m.confirmed_at, m.expires_at, m.deleted_at,
    m.helped, m.misled, m.endorsed, c.role, c.speaker, c.subject, c.attribute, c.offset_minutes"""
_SELECT = f"""
SELECT {OWN_COLUMNS}, {CONTESTED} AS contested,
    ARRAY(SELECT successor::text FROM ({outdating.IN_FORCE}) o ORDER BY valid_from DESC NULLS LAST) AS successors,
    ARRAY(SELECT source_id::text FROM {EVERY_EDGE} e WHERE memory_id = m.id AND position <> {copies.POSITION}
          ORDER BY position) AS sources,
    m.kind = 'constraint' AND EXISTS (SELECT FROM proposal WHERE memory_id = m.id AND state = 'open')
        AS awaiting_approval,
    CASE WHEN m.kind <> 'preference' THEN '{{}}' ELSE ARRAY(
        SELECT DISTINCT p.other_id::text FROM proposal p JOIN visible o ON o.id = p.other_id
        WHERE p.memory_id = m.id) END AS counter_evidence
"""


def made_by(alias: str, *strategies: str) -> str:
    """An SQL test for a memory that any version of these built-in strategies derived."""
    names = ", ".join(repr(each.partition("@")[0]) for each in strategies)
    return f"coalesce(split_part({alias}.strategy, '@', 1) IN ({names}), false)"


def select(view: View, condition: str, /, *, through: str = "visible", **params: Any) -> dict[int, Memory]:
    """The memories, by seq, that meet an SQL condition on `m` (memory) and `c` (content)."""
    content = f"content_{view.partition}"
    query = f"""{_SELECT}, CASE WHEN m.superseded_by IS NOT NULL THEN (
            SELECT offset_minutes FROM {content} WHERE scope_id = %(scope)s AND at = m.valid_to
              AND seq = (SELECT seq FROM memory WHERE id = m.superseded_by)) END AS end_offset_minutes
        FROM {through} m JOIN {content} c ON c.scope_id = %(scope)s AND c.seq = m.seq
        WHERE m.scope_id = %(scope)s AND m.kind <> 'cache' AND {condition}"""
    return {row.seq: _memory(view, row) for row in view.rows(query, **params)}


def unrelated(view: View, row: Any) -> Memory:
    """From its `OWN_COLUMNS`, a memory that is known to have no source, proposal or successor."""
    return _memory(
        view,
        row,
        contested=False,
        successors=[],
        sources=[],
        awaiting_approval=False,
        counter_evidence=[],
        end_offset_minutes=None,
    )


def _memory(view: View, row: Any, **known: Any) -> Memory:
    fields, zone = row._asdict() | known, view.policy.zone
    del fields["seq"]
    start, end = fields.pop("offset_minutes"), fields.pop("end_offset_minutes")
    fields["valid_from"] = zones.local(row.valid_from, zone, start)
    fields["valid_to"] = row.valid_to and _local_end(row.valid_to, zone, start, end)
    review_at = row.confirmed_at + view.policy.preference_review if row.kind == "preference" else None
    successors = fields.pop("successors")
    outdated_by = next(iter(successors), None)
    return Memory(**fields, review_at=review_at, outdated=bool(successors), outdated_by=outdated_by)


def _local_end(moment: datetime, zone: tzinfo, start: int | None, end: int | None) -> datetime:
    """At its successor's offset. Failing that the scope's zone is the best guess, and then its own offset."""
    return zones.local(moment, zone, start if end is None and zone is UTC else end)


def by_ids(view: View, ids: Sequence[UUID]) -> dict[UUID, Memory]:
    """Those of the ids that are neither held nor erased, soft-deleted ones included."""
    return {UUID(each.id): each for each in select(view, _BY_IDS, ids=list(ids)).values()}


def require(view: View, memory_id: UUID, *, live: bool = True) -> Memory:
    memory = by_ids(view, [memory_id]).get(memory_id)
    if memory is None:
        raise missing(memory_id)
    if live and (memory.deleted_at or (memory.expires_at and memory.expires_at <= view.now)):
        raise NotFound(f"Memory {memory_id} was forgotten or has expired. `restore` brings it back.")
    return memory


def missing(memory_id: UUID) -> NotFound:
    return NotFound(f"This scope has no readable memory {memory_id}. Check the scope, or look with `find`.")


def by_key(view: View, key: str) -> Memory:
    """The key's current version. One that merely contests it does not count."""
    found = select(
        view,
        f"""c.key = %(key)s AND m.status <> 'closed' AND {LIVE}
            AND NOT EXISTS (SELECT FROM proposal p JOIN visible o ON o.id = p.memory_id
                JOIN content oc ON oc.scope_id = %(scope)s AND oc.seq = o.seq
                WHERE p.other_id = m.id AND p.state IN ('open', 'rejected') AND oc.key = c.key
                  AND o.status <> 'closed' AND o.deleted_at IS NULL
                  AND (o.expires_at IS NULL OR o.expires_at > %(now)s) OFFSET 0)
            ORDER BY c.at DESC, c.seq DESC LIMIT 1""",
        key=key,
    )
    if not found:
        raise NotFound("No current memory in this scope has that key.")
    return found.popitem()[1]
