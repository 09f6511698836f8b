"""Removing the tombstones that nothing depends on any more, with their events, lineage and holds."""

from typing import Any
from uuid import UUID

from ebbtide.core.nightly.survey import chore
from ebbtide.core.nightly.visit import PAGE, Pages, Visit, figures
from ebbtide.core.scopes import View

# For this long after a cache entry has expired, `why` can still say what became of it.
_CACHE_TOMBSTONE_LIFE = "interval '1 day'"

_RIPE_AT = f"""CASE WHEN m.kind = 'cache' AND NOT EXISTS (SELECT FROM hold WHERE memory_id = m.id AND active OFFSET 0)
    THEN greatest(m.expires_at, m.erased_at) + {_CACHE_TOMBSTONE_LIFE} ELSE m.erased_at + %(life)s END"""
# A tombstone stays while a person's decision about it is awaited or on record. That of an extracted fact
# stays while its evidence does, which would otherwise yield the fact again.
_UNCLAIMED = """FROM memory m WHERE m.scope_id = %(scope)s AND m.erased_at IS NOT NULL
  AND NOT EXISTS (SELECT FROM proposal p WHERE (memory_id = m.id OR other_id = m.id) AND (
      state = 'open' OR (SELECT true FROM proposal_note WHERE proposal_id = p.id)) OFFSET 0)
  AND NOT (EXISTS (SELECT FROM event WHERE memory_id = m.id AND action = 'extracted' OFFSET 0) AND EXISTS (
      SELECT FROM edge e WHERE memory_id = m.id AND (SELECT erased_at IS NULL FROM memory WHERE id = e.source_id)))"""
# These end without making the scope due, so `NEXT_DUE` overlooks them, and the scope stays due meanwhile.
_IDLE = """NOT EXISTS (SELECT FROM outbox WHERE memory_id = m.id OFFSET 0)
  AND NOT EXISTS (SELECT FROM far_edge WHERE source_id = m.id OFFSET 0)
  AND NOT EXISTS (SELECT FROM hold h WHERE memory_id = m.id AND active
                  AND (SELECT state <> 'completed' FROM retraction WHERE id = h.retraction_id) OFFSET 0)
  AND NOT EXISTS (SELECT FROM retraction WHERE scope_id = %(scope)s AND cutoff >= m.seq
                  AND state NOT IN ('completed', 'undone'))"""
_RELEASED = """FROM retraction r, LATERAL (
    SELECT seq FROM hold WHERE retraction_id = r.id AND NOT active OFFSET 0) h
WHERE r.scope_id = %(scope)s AND r.state IN ('completed', 'undone') AND r.error_code IS NULL"""
_RELEASED_AT = "greatest(r.created_at, r.undo_until) + %(life)s"
_SPENT = f"{_UNCLAIMED} AND {_RIPE_AT} <= %(now)s AND {_IDLE}"
_SPENT_HOLDS = f"{_RELEASED} AND r.settled AND {_RELEASED_AT} <= %(now)s"

NEXT_DUE = f"""least(
    (SELECT min({_RIPE_AT}) {_UNCLAIMED} AND NOT EXISTS (SELECT FROM edge WHERE source_id = m.id OFFSET 0)),
    (SELECT min({_RELEASED_AT}) FROM retraction r
     WHERE r.scope_id = %(scope)s AND r.state IN ('completed', 'undone')
       AND EXISTS (SELECT FROM hold WHERE retraction_id = r.id AND NOT active OFFSET 0)))"""

_DEPENDENTS = (
    ("event", "memory_id"),
    ("edge", "memory_id"),
    ("far_edge", "memory_id"),
    ("usage", "memory_id"),
    ("outdating", "memory_id"),
    ("outdating", "fact_id"),
    ("proposal", "memory_id"),
    ("proposal", "other_id"),
)


def _trim_tombstones(visit: Visit) -> Pages:
    """The latest written first: a retraction passes through a tombstone, so it outlasts its descendants."""
    before = None
    while True:
        with visit.locked() as tx:
            page = tx.rows(
                f"""SELECT m.id, m.seq, m.superseded_by, ARRAY(
                        SELECT memory_id FROM edge WHERE source_id = m.id LIMIT {PAGE}) AS children
                    {_SPENT} AND m.seq < %(before)s ORDER BY m.seq DESC LIMIT {PAGE}""",
                before=before or tx.last_seq + 1,
                **figures(tx.policy, tx.now),
            )
            spent: dict[UUID, Any] = {}
            for row in page:
                if all(each in spent for each in row.children):
                    spent[row.id] = row
            if spent:
                _remove(tx, spent)
        if spent:
            yield {"trimmed": len(spent)}
        if len(page) < PAGE:
            return
        before = page[-1].seq


def _remove(tx: View, spent: dict[UUID, Any]) -> None:
    named = {"ids": list(spent), "seqs": [row.seq for row in spent.values()]}
    tx.execute(
        """INSERT INTO banished (id, idempotency_mac)
           SELECT id, idempotency_mac FROM memory WHERE id = ANY(%(ids)s) AND kind <> 'cache'
           ON CONFLICT (id) DO NOTHING""",
        **named,
    )
    for table, column in _DEPENDENTS:
        tx.execute(f"DELETE FROM {table} WHERE {column} = ANY(%(ids)s)", **named)
    tx.execute("DELETE FROM hold WHERE memory_id = ANY(%(ids)s) AND active", **named)
    tx.execute("DELETE FROM wanted WHERE scope_id = %(scope)s AND memory_id = ANY(%(ids)s)", **named)
    tx.execute("DELETE FROM unread WHERE scope_id = %(scope)s AND seq = ANY(%(seqs)s::bigint[])", **named)
    tx.execute("DELETE FROM memory WHERE id = ANY(%(ids)s)", **named)
    # The versions that stay are still one chain.
    for gap in tx.column(
        "SELECT DISTINCT superseded_by FROM memory WHERE superseded_by = ANY(%(ids)s)", **named
    ):
        tx.execute(
            "UPDATE memory SET superseded_by = %(heir)s WHERE superseded_by = %(gap)s",
            heir=_heir(gap, spent),
            gap=gap,
        )


def _heir(gap: UUID, spent: dict[UUID, Any]) -> UUID | None:
    for _ in spent:  # Bounded, in case the chain has a loop.
        heir: UUID | None = spent[gap].superseded_by
        if heir is None or heir not in spent:
            return heir
        gap = heir
    return None


def _trim_released_holds(visit: Visit) -> Pages:
    while True:
        with visit.locked() as tx:
            removed = tx.execute(
                f"""DELETE FROM hold USING (SELECT r.id, h.seq {_SPENT_HOLDS} LIMIT {PAGE}) old
                    WHERE hold.retraction_id = old.id AND hold.seq = old.seq""",
                **figures(tx.policy, tx.now),
            ).rowcount
        if not removed:
            return
        yield {}


CHORES = [chore(_trim_tombstones, _SPENT), chore(_trim_released_holds, _SPENT_HOLDS)]
