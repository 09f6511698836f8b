"""Grouping the duplicates that the write path missed, as when the detector is off or was unsure.

A retraction takes a whole group, so this joins only statements that differ in nothing but filler.
"""

from typing import Any

from ebbtide.core.index import keywords
from ebbtide.core.memories import duplicates
from ebbtide.core.nightly.rules import gist
from ebbtide.core.nightly.visit import STAYING, Pages, Visit, too_old
from ebbtide.core.scopes import View

_FACTS_PER_PAGE = 100
_MAX_CANDIDATES = 50

_FACTS = f"""
SELECT m.id, m.seq, m.kind, m.group_id, c.text, c.environment, c.role, c.speaker FROM visible m, LATERAL (
    SELECT * FROM content WHERE scope_id = %(scope)s AND seq = m.seq OFFSET 0) c
WHERE m.scope_id = %(scope)s AND m.kind IN ('semantic', 'preference', 'procedural') AND m.status = 'active'
  AND c.key IS NULL AND m.strategy IS NULL AND {STAYING} AND """
# `seq + 0` keeps the planner on the index of terms, and off a walk through all earlier rows.
_SHARING_TERMS = " UNION ALL ".join(
    f"""(SELECT seq FROM keyword WHERE scope_id = %(scope)s AND shelf = {shelf}
           AND terms @> %(terms)s::bigint[]
           AND seq + 0 < %(seq)s AND length <= %(length)s LIMIT {_MAX_CANDIDATES})"""
    for shelf in range(3)
)


def run(visit: Visit) -> Pages:
    with visit.reading() as view:
        after, newest = view.row("SELECT grouped_upto, last_seq FROM scope WHERE id = %(scope)s") or (0, 0)
    while after < newest:
        with visit.locked() as tx:
            facts = tx.rows(
                f"{_FACTS} m.seq > %(after)s ORDER BY m.seq LIMIT {_FACTS_PER_PAGE}",
                after=after,
                too_old=too_old(tx),
            )
            grouped = sum(_join_twin(tx, fact) for fact in facts)
            after = facts[-1].seq if len(facts) == _FACTS_PER_PAGE else tx.last_seq
            tx.execute("UPDATE scope SET grouped_upto = %(upto)s WHERE id = %(scope)s", upto=after)
        yield {"grouped": grouped}


def _join_twin(tx: View, fact: Any) -> bool:
    terms = gist.terms_of(fact.text)
    if not terms:
        return False
    candidates = tx.rows(
        f"{_FACTS} m.seq = ANY(ARRAY({_SHARING_TERMS})) AND m.kind = %(kind)s ORDER BY m.seq",
        terms=keywords.hashed(tx.id, terms),
        length=len(terms) + gist.MAX_FILLER,
        seq=fact.seq,
        kind=fact.kind,
        too_old=too_old(tx),
    )
    for other in candidates:
        if _setting(other) == _setting(fact) and gist.same(fact.text, other.text):
            if fact.group_id is not None and fact.group_id == other.group_id:
                return False
            duplicates.join(tx, fact.id, other.id, "same-words")
            return True
    return False


def _setting(fact: Any) -> tuple[str | None, str, str]:
    """Two speakers' "I" are two people. A statement that names no speaker is the user's."""
    return fact.environment, fact.role or "user", fact.speaker or "user"
