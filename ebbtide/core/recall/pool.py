"""The candidates of one search: their features and vectors, checked against Postgres, without their text."""

from collections.abc import Collection, Mapping
from uuid import UUID

from ebbtide.core.memories.read import IS_SUMMARY, LIVE
from ebbtide.core.recall.leads import Survey
from ebbtide.core.recall.request import Reach
from ebbtide.core.recall.rules.dates import DAY_SECONDS
from ebbtide.core.recall.rules.ranking import Candidate
from ebbtide.stores.postgres import Sql

_FETCH = """
WITH lead AS (
    SELECT m.* FROM unnest((SELECT %(seqs)s::bigint[])) given, LATERAL (
        SELECT seq, thread, turn FROM memory WHERE scope_id = %(scope)s AND seq = given OFFSET 0) m
    UNION ALL
    SELECT m.* FROM unnest((SELECT %(ids)s::uuid[])) given, LATERAL (
        SELECT seq, thread, turn FROM memory WHERE id = given OFFSET 0) m),
wanted AS (
    SELECT seq FROM lead
    UNION
    SELECT near.seq
    FROM (SELECT * FROM lead WHERE thread > 0 AND turn > 0 LIMIT (SELECT %(around)s::int)) lead,
        LATERAL (SELECT seq FROM memory WHERE scope_id = %(scope)s AND thread = lead.thread
                 AND turn BETWEEN lead.turn - 2 AND lead.turn + 2 OFFSET 0) near
    EXCEPT SELECT unnest((SELECT %(known)s::bigint[])))
SELECT m.seq, {eligible} AS eligible, uuid_send(coalesce(m.group_id, m.id)) AS claim, m.thread,
    coalesce(m.turn, 0) AS turn, date_part('epoch', m.valid_from) AS at, m.importance, m.confidence,
    m.helped, m.misled, m.stale, m.status = 'suppressed' AS suppressed,
    {summary} AS summary,
    k.length, k.information, k.speaker, k.asks,
    CASE WHEN k.terms && %(terms)s::bigint[] THEN
        ARRAY(SELECT term FROM unnest(k.terms) term WHERE term = ANY(%(terms)s::bigint[])) END AS held,
    (SELECT vector FROM embedding_{partition}
     WHERE scope_id = %(scope)s AND seq = m.seq AND space_id = %(space)s),
    uuid_send(m.id) AS id
FROM wanted,
    LATERAL (SELECT * FROM visible WHERE scope_id = %(scope)s AND seq = wanted.seq OFFSET 0) m,
    LATERAL (SELECT * FROM keyword_{partition} WHERE scope_id = %(scope)s AND seq = m.seq OFFSET 0) k
WHERE {lends} OR {eligible}
"""


class Pool:
    def __init__(self, survey: Survey, reach: Reach, terms: Mapping[int, str]) -> None:
        self.candidates: list[Candidate] = []
        self.vectors: list[bytes | None] = []
        self.rows: dict[bytes, int] = {}
        self._terms = terms
        self._params = {"terms": list(terms), "space": survey.space.id, **reach.params}
        self._query = _FETCH.format(
            partition=survey.partition, eligible=f"({reach.condition})", lends=f"({LIVE})", summary=IS_SUMMARY
        )

    def add(
        self, sql: Sql, seqs: Collection[int] = (), ids: Collection[UUID] = (), *, around: int = 0
    ) -> None:
        """Take in these memories, and the neighbouring turns of the first `around` turns among them."""
        if not seqs and not ids:
            return
        cursor = sql.execute(
            self._query,
            seqs=_array(seqs),
            ids=_array([each.hex for each in ids]),
            known=_array([each.seq for each in self.candidates]),
            around=around,
            **self._params,
        )
        for *features, held, vector, memory_id in cursor.fetchall():
            self.rows[memory_id] = len(self.candidates)
            self.candidates.append(Candidate._make([*features, frozenset(map(self._terms.get, held or ()))]))
            self.vectors.append(vector)

    def slots(self, ids: Collection[UUID]) -> int:
        """How many different hits these memories could give."""
        rows = [row for each in ids if (row := self.rows.get(each.bytes)) is not None]
        rows = [row for row in rows if self.candidates[row].eligible and not self.candidates[row].summary]
        groups = {self.candidates[row].group for row in rows}
        wordings = {(self.vectors[row], self.candidates[row].at // DAY_SECONDS) for row in rows}
        return min(len(groups), len(wordings))


def _array(items: Collection[object]) -> str:
    """Quicker than the driver's adaptation of a list. For numbers and ids only."""
    return "{" + ",".join(map(str, items)) + "}"
