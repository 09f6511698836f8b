"""The candidates of one search, from Postgres and Qdrant: their features and vectors, without their text."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain, zip_longest
from uuid import UUID

from ebbtide.core.memories.outdating import IN_FORCE
from ebbtide.core.memories.read import FIRST_SOURCE_SEQ, IS_EXCERPT, IS_SUMMARY, LIVE
from ebbtide.core.recall import leads
from ebbtide.core.recall.dense import Dense
from ebbtide.core.recall.request import Reach
from ebbtide.core.recall.rules.dates import DAY_SECONDS
from ebbtide.core.recall.rules.ranking import Candidate
from ebbtide.core.scopes import View
from ebbtide.stores.postgres import array

MAX_SUCCESSIONS = 6
# Memories by seq, or by id as Qdrant names them.
Leads = Sequence[int | UUID]

# The fields of `Candidate` that `m` (memory) and `k` (keyword) give whatever the question, in its order.
FEATURES = {
    "group": "uuid_send(coalesce(m.group_id, m.id))",
    "thread": "m.thread",
    "turn": "coalesce(m.turn, 0)",
    "at": "date_part('epoch', m.valid_from)",
    "importance": "m.importance",
    "confidence": "m.confidence",
    "helped": "m.helped",
    "misled": "m.misled",
    "stale": "m.stale",
    "suppressed": "m.status = 'suppressed'",
    "summary": IS_SUMMARY,
    "part_of": f"CASE WHEN {IS_EXCERPT} THEN coalesce({FIRST_SOURCE_SEQ}, 0) ELSE 0 END",
    "is_fact": "m.kind <> 'episodic'",
    "length": "k.length",
    "information": "k.information",
    "labelled": "k.speaker IS NOT NULL",
    "asks": "k.asks",
}
MARKS = f"ARRAY(SELECT ARRAY[o.fact_seq, coalesce(o.seq, 0)] FROM ({IN_FORCE}) o)"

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
SELECT m.seq, {eligible} AS eligible, {features}, {marks} AS marks,
    CASE WHEN k.terms && %(terms)s::bigint[] THEN
        ARRAY(SELECT term FROM unnest(k.terms) term WHERE term = ANY(%(terms)s::bigint[])) END AS held,
    (SELECT vector FROM embedding_{partition}
     WHERE scope_id = %(scope)s AND seq = m.seq AND space_id = %(space)s),
    m.id
FROM wanted,
    LATERAL (SELECT * FROM visible WHERE scope_id = %(scope)s AND seq = wanted.seq OFFSET 0) m,
    LATERAL (SELECT * FROM keyword_{partition} WHERE scope_id = %(scope)s AND seq = m.seq OFFSET 0) k
WHERE {lends} OR {eligible}
"""


class Pool:
    """`terms` has the terms that the question is concerned with, by their hashes."""

    asks_qdrant = True

    def __init__(
        self, view: View, dense: Dense, reach: Reach, terms: Mapping[int, str], *, about_past: bool
    ) -> None:
        self.candidates: list[Candidate] = []
        self.vectors: dict[int, bytes] = {}
        self._view = view
        self._dense = dense
        self._reach = reach
        self._terms = terms
        self._about_past = about_past
        self._known: dict[int | UUID, Candidate] = {}

    def admitted(self, limit: int) -> list[int]:
        with self._view.connected() as sql:
            return leads.admitted(sql, self._reach, limit)

    def postings(self, hashes: Sequence[int]) -> Sequence[leads.Postings]:
        with self._view.connected() as sql:
            return leads.postings(sql, self._view.partition, self._reach, hashes)

    def nearest(self, limit: int) -> Sequence[Leads] | None:
        """For each part of the question, the nearest memories. None where that cannot be known."""
        return self._dense.nearest(self._reach.shelves, limit)

    def add(self, found: Leads, *, around: int = 0) -> None:
        """Take in these memories, the turns of the facts among them, and the first `around` turns' neighbours."""
        if not found:
            return
        query = _FETCH.format(
            partition=self._view.partition,
            eligible=f"({self._reach.condition})",
            lends=f"({LIVE})",
            features=", ".join(f"{sql} AS of_{name}" for name, sql in FEATURES.items()),
            excerpt=IS_EXCERPT,
            marks=MARKS,
            past=self._about_past,
        )
        with self._view.connected() as sql:
            rows = sql.rows(
                query,
                seqs=array(each for each in found if isinstance(each, int)),
                ids=array(each.hex for each in found if isinstance(each, UUID)),
                known=array(each.seq for each in self.candidates),
                around=around,
                terms=array(self._terms),
                space=self._dense.space.id,
                **self._reach.params,
            )
        for *features, marks, held, vector, memory_id in rows:
            terms = frozenset(self._terms[each] for each in held or ())
            self._known[memory_id] = self._take(Candidate._make([*features, sorted(marks), terms]), vector)
        self.candidates.sort()

    def _take(self, candidate: Candidate, vector: bytes | None) -> Candidate:
        self.candidates.append(candidate)
        self._known[candidate.seq] = candidate
        if vector:
            self.vectors[candidate.seq] = vector
        return candidate

    def add_successors(self) -> None:
        """Take in the facts that make candidates outdated, and what replaced those, and so on."""
        asked = {0}
        for _ in range(MAX_SUCCESSIONS):
            named = {seq for each in self.candidates for mark in each.marks for seq in mark}
            if not (lacking := named - asked - self._known.keys()):
                return
            self.add(sorted(lacking))
            asked |= lacking

    def slots(self, found: Collection[int | UUID]) -> int:
        """How many different hits these memories could give."""
        known = filter(None, map(self._known.get, found))
        firsthand = [each for each in known if each.eligible and not each.summary]
        turns = {each.part_of or each.seq for each in firsthand}
        groups = {each.group for each in firsthand}
        wordings = {(self.vectors.get(each.seq), each.at // DAY_SECONDS) for each in firsthand}
        return min(len(turns), len(groups), len(wordings))


def in_turns(lists: Sequence[Leads]) -> Leads:
    """The best of each list, then the next best of each, and so on."""
    return [each for each in dict.fromkeys(chain(*zip_longest(*lists))) if each]
