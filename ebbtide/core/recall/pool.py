"""The candidates of one search: their features and vectors, checked against Postgres, without their text."""

from collections.abc import Collection, Mapping
from uuid import UUID

from ebbtide.core.memories.outdating import IN_FORCE
from ebbtide.core.memories.read import FIRST_SOURCE_SEQ, IS_EXCERPT, IS_SUMMARY, LIVE
from ebbtide.core.recall.leads import Survey
from ebbtide.core.recall.request import Reach
from ebbtide.core.recall.rules.dates import DAY_SECONDS
from ebbtide.core.recall.rules.ranking import Candidate
from ebbtide.stores.postgres import Sql

MAX_SUCCESSIONS = 6

_FETCH = """
WITH lead AS (
    SELECT m.* FROM unnest((SELECT %(seqs)s::bigint[])) given, LATERAL (
        SELECT id, seq, thread, turn, strategy FROM memory WHERE scope_id = %(scope)s AND seq = given OFFSET 0) m
    UNION ALL
    SELECT m.* FROM unnest((SELECT %(ids)s::uuid[])) given, LATERAL (
        SELECT id, seq, thread, turn, strategy FROM memory WHERE id = given OFFSET 0) m),
earlier AS (
    SELECT m.* FROM lead, LATERAL (
        SELECT id, seq, thread, turn, strategy FROM memory WHERE superseded_by = lead.id OFFSET 0) m
    WHERE {past} AND {excerpt}),
kin AS (
    SELECT * FROM lead UNION ALL SELECT * FROM earlier
    UNION ALL
    SELECT t.* FROM (SELECT * FROM lead UNION ALL SELECT * FROM earlier) m, LATERAL (
        SELECT id, seq, thread, turn, strategy FROM memory
        WHERE id = (SELECT source_id FROM edge WHERE memory_id = m.id AND position = 1) OFFSET 0) t
    WHERE {excerpt}),
wanted AS (
    SELECT seq FROM kin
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
    k.length, k.information, k.speaker, k.asks, CASE WHEN {excerpt} THEN {first_source} END AS part_of,
    m.kind <> 'episodic' AS is_fact,
    ARRAY(SELECT ARRAY[o.fact_seq, o.seq] FROM ({marks}) o) AS marks,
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
    def __init__(self, survey: Survey, reach: Reach, terms: Mapping[int, str], *, about_past: bool) -> None:
        self.candidates: list[Candidate] = []
        self.vectors: list[bytes | None] = []
        self.rows: dict[bytes, int] = {}
        self._terms = terms
        self._params = {"terms": list(terms), "space": survey.space.id, **reach.params}
        self._query = _FETCH.format(
            partition=survey.partition,
            eligible=f"({reach.condition})",
            lends=f"({LIVE})",
            summary=IS_SUMMARY,
            excerpt=IS_EXCERPT,
            first_source=FIRST_SOURCE_SEQ,
            marks=IN_FORCE,
            past=about_past,
        )

    def add(
        self, sql: Sql, seqs: Collection[int] = (), ids: Collection[UUID] = (), *, around: int = 0
    ) -> None:
        """Take in these memories, the turns of the facts among them, and the first `around` turns' neighbours."""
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

    def add_successors(self, sql: Sql) -> None:
        """Take in the facts that make candidates outdated, and what replaced those, and so on."""
        asked: set[int | None] = {None}
        for _ in range(MAX_SUCCESSIONS):
            asked.update(each.seq for each in self.candidates)
            if not (
                lacking := {seq for each in self.candidates for mark in each.marks for seq in mark} - asked
            ):
                return
            self.add(sql, [seq for seq in lacking if seq])
            asked |= lacking

    def slots(self, ids: Collection[UUID]) -> int:
        """How many different hits these memories could give."""
        rows = [row for each in ids if (row := self.rows.get(each.bytes)) is not None]
        rows = [row for row in rows if self.candidates[row].eligible and not self.candidates[row].summary]
        turns = {self.candidates[row].part_of or self.candidates[row].seq for row in rows}
        groups = {self.candidates[row].group for row in rows}
        wordings = {(self.vectors[row], self.candidates[row].at // DAY_SECONDS) for row in rows}
        return min(len(turns), len(groups), len(wordings))


def _array(items: Collection[object]) -> str:
    """Quicker than the driver's adaptation of a list. For numbers and ids only."""
    return "{" + ",".join(map(str, items)) + "}"
