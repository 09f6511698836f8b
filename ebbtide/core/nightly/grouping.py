"""Grouping the duplicates that the write path missed, as when the detector is off or was unsure.

A retraction takes a whole group, so this joins only statements that differ in nothing but filler.
"""

import re
from collections import Counter
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from ebbtide.core.index import keywords
from ebbtide.core.memories import duplicates
from ebbtide.core.nightly.rules import gist
from ebbtide.core.nightly.survey import Chore, Survey, finds
from ebbtide.core.nightly.visit import STAYING, Pages, Visit, too_old
from ebbtide.core.scopes import View

_FACTS_PER_PAGE = 100
_MAX_CANDIDATES = 50
# A scope with this many new facts is visited without further question.
_MAX_SURVEYED_FACTS = 20

_FACTS = f"""
SELECT m.id, m.seq, m.kind, m.group_id, c.text, c.environment, c.role, c.speaker FROM visible m, LATERAL (
    SELECT * FROM content WHERE scope_id = %(scope)s AND seq = m.seq OFFSET 0) c
WHERE m.scope_id = %(scope)s AND m.kind IN ('semantic', 'preference', 'procedural') AND m.status = 'active'
  AND c.key IS NULL AND m.strategy IS NULL AND {STAYING} AND """


def _candidates(most: int | str) -> str:
    """Earlier facts that may be twins. `seq + 0` keeps the planner on the index of terms, and off all earlier rows."""
    sharing_terms = " UNION ALL ".join(
        f"""(SELECT seq FROM keyword WHERE scope_id = %(scope)s AND shelf = {shelf}
               AND terms @> %(terms)s::bigint[] AND seq + 0 < %(seq)s AND length <= %(length)s LIMIT {most})"""
        for shelf in range(3)
    )
    return f"{_FACTS} m.seq = ANY(ARRAY({sharing_terms})) AND m.kind = %(kind)s"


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


def _with_candidates(survey: Survey) -> set[UUID]:
    facts = survey.rows(f"{_FACTS} m.seq > grouped_upto ORDER BY m.seq LIMIT {_MAX_SURVEYED_FACTS}")
    counts = Counter(fact.scope_id for fact in facts)
    busy = {scope_id for scope_id, count in counts.items() if count == _MAX_SURVEYED_FACTS}
    searches = [
        search | {"scope": str(fact.scope_id)}
        for fact in facts
        if fact.scope_id not in busy and (search := _search(fact.scope_id, fact))
    ]
    each_search = re.sub(r"%\((scope|terms|length|seq|kind)\)s", r"search.\1", _candidates("ALL"))
    with survey.rt.db.connect() as sql:
        found = sql.column(
            f"""SELECT scope FROM jsonb_to_recordset(%(searches)s)
                    search (scope uuid, terms bigint[], length int, seq bigint, kind text)
                WHERE {finds(f"FROM ({each_search}) twin")}""",
            searches=Jsonb(searches),
            now=survey.now,
            too_old=None,
        )
    return busy.union(found)


CHORE = Chore(run, lambda survey: survey.unless_passed_over("grouped_upto", _with_candidates))


def _search(scope_id: UUID, fact: Any) -> dict[str, Any] | None:
    """The parameters of `_candidates`."""
    if not (terms := gist.terms_of(fact.text)):
        return None
    hashed = keywords.hashed(scope_id, terms)
    return {"terms": hashed, "length": len(terms) + gist.MAX_FILLER, "seq": fact.seq, "kind": fact.kind}


def _join_twin(tx: View, fact: Any) -> bool:
    if not (search := _search(tx.id, fact)):
        return False
    candidates = tx.rows(f"{_candidates(_MAX_CANDIDATES)} ORDER BY m.seq", too_old=too_old(tx), **search)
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
