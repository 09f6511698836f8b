"""The memories that a new one should be compared with."""

from collections.abc import Sequence
from uuid import UUID

import numpy as np

from ebbtide.core.facts.rules.claim import Claim
from ebbtide.core.facts.rules.verdicts import MAX_NEIGHBOURS, MIN_SIMILARITY, worth_scoring
from ebbtide.core.index import spaces
from ebbtide.core.memories import outdating, read, versions
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View
from ebbtide.domain.detection import DETECTED_KINDS
from ebbtide.domain.shelves import CLOSED, OPEN

# The index knows nothing of kinds or times, so episodes and later writes can fill a short list.
_SEARCH_LIMITS = (32, 384)

_CLAIMS = f"""
SELECT m.id, m.seq, c.text, m.kind, c.key, m.strategy, m.valid_from, coalesce(m.group_id, m.id) AS "group",
    m.stale OR m.status = 'suppressed' AS doubted, EXISTS ({outdating.IN_FORCE}) AS outdated,
    c.speaker, c.subject, c.attribute, c.value,
    (SELECT substr(text, greatest(strpos(text, c.value) - 300, 1), 800) FROM content
     WHERE c.value IS NOT NULL AND scope_id = m.scope_id AND seq = {read.FIRST_SOURCE_SEQ}) AS said
FROM visible m, LATERAL (SELECT * FROM content WHERE scope_id = m.scope_id AND seq = m.seq OFFSET 0) c
WHERE m.id = ANY(%(ids)s) AND m.scope_id = %(scope)s AND {read.LIVE}"""

# A pair is examined once, by whichever was written second. Two keys already say how their memories relate.
# A turn is compared with what was said before it. Two speakers' "I" are two people.
_COMPARABLE = f""" AND m.kind = ANY(%(kinds)s) AND c.role IS DISTINCT FROM 'assistant' AND EXISTS (
    SELECT FROM memory n, content nc
    WHERE n.id = %(id)s AND nc.scope_id = %(scope)s AND nc.seq = %(seq)s
      AND CASE WHEN n.turn IS NULL THEN m.seq < n.seq
               ELSE (m.valid_from, {read.FIRST_SOURCE_SEQ}) < (n.valid_from, n.seq) END
      AND coalesce(m.group_id, m.id) <> coalesce(n.group_id, n.id)
      AND (m.valid_to IS NULL OR m.valid_to > n.valid_from)
      AND (c.key IS NULL OR nc.key IS NULL) AND c.environment IS NOT DISTINCT FROM nc.environment
      AND (coalesce(c.speaker, 'user') = coalesce(nc.speaker, 'user')
           OR c.speaker IS NULL AND starts_with(c.text, nc.speaker)
           OR nc.speaker IS NULL AND starts_with(nc.text, c.speaker))
      AND (c.value IS NULL OR nc.value IS NULL OR m.roots <> n.roots)
      AND m.seq <> ALL(n.roots) AND NOT EXISTS (SELECT FROM edge WHERE memory_id = n.id AND source_id = m.id)
    OFFSET 0)"""


def claims(view: View, ids: Sequence[UUID]) -> list[Claim]:
    """Those of the ids that are live and not held."""
    return [Claim(*row) for row in view.rows(_CLAIMS, ids=list(ids))]


def nearest(rt: Runtime, view: View, claim: Claim) -> list[Claim]:
    """Similar claims that were true when this one began, and, if it is a backfill, those that began later."""
    space = spaces.in_use(view)[0]
    row = view.row(
        """SELECT vector, EXISTS (SELECT FROM memory WHERE scope_id = %(scope)s AND shelf = %(closed)s
                                  AND valid_to > %(at)s) AS among_closed
           FROM embedding WHERE scope_id = %(scope)s AND seq = %(seq)s AND space_id = %(space)s""",
        closed=CLOSED,
        at=claim.valid_from,
        seq=claim.seq,
        space=space.id,
    )
    if row is None:
        return []
    vector = np.frombuffer(row.vector, np.int8).tolist()
    shelves = (*OPEN, CLOSED) if row.among_closed else OPEN
    for limit in _SEARCH_LIMITS:
        hits = rt.vectors.search(space.collection, view.id, vector, shelves=shelves, limit=limit)
        similarity = {memory_id: cosine for memory_id, cosine in hits if cosine >= MIN_SIMILARITY}
        found = sorted(comparable(view, claim, list(similarity)), key=lambda c: (similarity[c.id], c.seq))
        # One member speaks for a group, on each side of the claim: the nearest, which comes last.
        speakers = {(each.group, each.order > claim.order): each for each in found}
        if len(similarity) < limit or len(speakers) >= MAX_NEIGHBOURS:
            break
    return [
        chosen
        for side in (False, True)
        for chosen in worth_scoring(
            (c, similarity[c.id]) for (_, later), c in speakers.items() if later is side
        )
    ]


def adjacent_versions(view: View, claim: Claim, version: Claim) -> list[Claim]:
    """In the history of `version`, the claims just before and just after this one, however dissimilar."""
    history = sorted(comparable(view, claim, versions.chain(view, [version.id])), key=lambda c: c.order)
    earlier = [each for each in history if each.order < claim.order]
    return earlier[-1:] + history[len(earlier) :][:1]


def comparable(view: View, claim: Claim, ids: Sequence[UUID]) -> list[Claim]:
    query = _CLAIMS + _COMPARABLE
    rows = view.rows(query, ids=list(ids), id=claim.id, seq=claim.seq, kinds=list(DETECTED_KINDS))
    return [Claim(*row) for row in rows]
