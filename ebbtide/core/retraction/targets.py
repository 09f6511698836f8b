"""What a retraction takes outright, besides what it names: every copy of the same words."""

from collections.abc import Sequence
from uuid import UUID

from ebbtide.core.memories import states
from ebbtide.core.scopes import View
from ebbtide.domain.retraction import Reason
from ebbtide.domain.strategies import EXCERPTS, PASSAGE

# The same words are no group where one copy was held or closed when the other was written.
# One that something else closed may have been true in its time, so it is not incorrect with the rest.
_TWINS = """
SELECT t.id FROM (
    SELECT c.digest, array_agg(m.id) AS ids, array_agg(DISTINCT coalesce(m.valid_to, 'infinity')) AS ends
    FROM memory m, LATERAL (
        SELECT digest FROM content WHERE scope_id = %(scope)s AND seq = m.seq OFFSET 0) c
    WHERE m.id = ANY(%(ids)s) AND m.kind NOT IN ('working', 'task', 'cache') GROUP BY 1) named, LATERAL (
    SELECT seq FROM content WHERE scope_id = %(scope)s AND digest = named.digest OFFSET 0) c, LATERAL (
    SELECT id, valid_to, superseded_by FROM memory WHERE scope_id = %(scope)s AND seq = c.seq OFFSET 0) t
WHERE %(private)s OR coalesce(t.valid_to, 'infinity') = ANY(named.ends) OR t.superseded_by = ANY(named.ids)
"""
_TURNS = """
SELECT e.source_id FROM memory m, LATERAL (SELECT * FROM edge WHERE memory_id = m.id OFFSET 0) e
WHERE m.id = ANY(%(ids)s) AND m.strategy = ANY(%(strategies)s) AND e.position = 1
"""


def with_copies(view: View, ids: Sequence[UUID], reason: Reason) -> list[UUID]:
    """The ids, their duplicates, and the turns that facts and passages among them repeat.

    An incorrect fact may be a misreading, so it leaves its turn.
    """
    private = reason != "incorrect"
    found: dict[UUID, None] = {}
    while ids := [each for each in states.with_duplicates(view, ids) if each not in found]:
        found |= dict.fromkeys(ids)
        twins = view.column(_TWINS, ids=ids, private=private)
        ids = twins + view.column(_TURNS, ids=ids, strategies=list(EXCERPTS) if private else [PASSAGE])
    return list(found)
