"""The facts that a fact from a turn, or the turn as a whole, should be compared with."""

from collections.abc import Iterable
from itertools import chain
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.facts import neighbours
from ebbtide.core.facts.rules import likelihood
from ebbtide.core.facts.rules.claim import Claim
from ebbtide.core.index import spaces
from ebbtide.core.memories.read import FIRST_SOURCE_SEQ
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View
from ebbtide.domain.shelves import OPEN
from ebbtide.domain.strategies import FACT

NEAREST = 40
SAME_ATTRIBUTE = 24

_VECTOR = "(SELECT vector FROM embedding WHERE scope_id = %(scope)s AND space_id = %(space)s AND seq = {})"
_VECTORS = f"""
SELECT m.id, {_VECTOR.format("m.seq")} AS own,
    CASE WHEN m.strategy = '{FACT}' THEN {_VECTOR.format(FIRST_SOURCE_SEQ)} END AS turn
FROM memory m WHERE m.id = ANY(%(ids)s)"""

# The facts of the turns that were found, and the latest with the same attribute, however they are worded.
# "software" and "software: invoices" sort together.
_RELATED = f"""
SELECT memory_id FROM edge WHERE source_id = ANY(%(found)s::uuid[]) AND position = 1
UNION (
    SELECT m.id FROM content c JOIN memory m ON m.scope_id = %(scope)s AND m.seq = c.seq
    WHERE c.scope_id = %(scope)s AND c.attribute BETWEEN %(name)s AND %(name)s || ';' AND c.seq < %(seq)s
      AND c.speaker = %(speaker)s AND (m.valid_to IS NULL OR m.valid_to > %(valid_from)s)
    ORDER BY c.subject = %(subject)s DESC, c.attribute = %(attribute)s DESC, c.seq DESC LIMIT {SAME_ATTRIBUTE})"""


def nearest(rt: Runtime, view: View, claim: Claim) -> list[Claim]:
    """Those that were true when it was said, and, if it is a backfill, those that began later."""
    space = spaces.in_use(view)[0]
    own = view.row(_VECTORS, ids=[claim.id], space=space.id)
    if own.own is None:
        return []
    queries = [np.frombuffer(each, np.int8).tolist() for each in (own.own, own.turn) if each]
    hits = rt.vectors.search_many(space.collection, view.id, queries, shelves=OPEN, limit=NEAREST)
    found = [memory_id for memory_id, _ in chain(*hits)]
    about = {name: getattr(claim, name) for name in ("seq", "speaker", "subject", "attribute", "valid_from")}
    related = view.column(_RELATED, found=found, name=claim.attribute_name, **about)
    others = neighbours.comparable(view, claim, list({*found, *related}))
    vectors = _vectors(view, space.id, [claim, *others])
    earlier = [each for each in others if claim.is_turn or each.order < claim.order]
    later = [each for each in others if each not in earlier]
    return likelihood.choose(claim, earlier, vectors) + likelihood.choose(claim, later, vectors)


def _vectors(view: View, space_id: int, claims: Iterable[Claim]) -> dict[UUID, likelihood.Vectors]:
    rows = view.rows(_VECTORS, ids=[each.id for each in claims], space=space_id)
    return {row.id: likelihood.Vectors(_unit(row.own), _unit(row.turn or row.own)) for row in rows if row.own}


def _unit(vector: bytes) -> NDArray[np.float64]:
    values = np.frombuffer(vector, np.int8).astype(np.float64)
    return np.asarray(values / max(float(np.linalg.norm(values)), 1))
