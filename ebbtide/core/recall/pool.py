"""The candidates of one search, from Postgres and Qdrant: their features and vectors, without their text."""

from collections.abc import Mapping, Sequence
from itertools import chain, count, zip_longest
from uuid import UUID

import numpy as np

from ebbtide.core.memories.outdating import IN_FORCE
from ebbtide.core.memories.read import FIRST_SOURCE_SEQ, IS_EXCERPT, IS_SUMMARY, LIVE
from ebbtide.core.recall import leads
from ebbtide.core.recall.dense import Dense
from ebbtide.core.recall.request import Reach
from ebbtide.core.recall.rules import candidates
from ebbtide.core.recall.rules.candidates import Candidates
from ebbtide.core.recall.rules.dates import DAY_SECONDS
from ebbtide.core.scopes import View
from ebbtide.stores.postgres import array

MAX_SUCCESSIONS = 6
# Memories by seq, or by id as Qdrant names them.
Leads = Sequence[int | UUID]

# How `m` (memory) and `k` (keyword) give a candidate's features, in their order.
FEATURES = {
    "seq": "m.seq",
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
SELECT {features}, {eligible} AS eligible, {marks} AS marks,
    CASE WHEN k.terms && %(terms)s::bigint[] THEN
        ARRAY(SELECT term FROM unnest(k.terms) term WHERE term = ANY(%(terms)s::bigint[])) END AS held,
    (SELECT vector FROM embedding_{partition}
     WHERE scope_id = %(scope)s AND seq = m.seq AND space_id = %(space)s) AS vector,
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
        self._fetched = candidates.NONE
        self._view = view
        self._dense = dense
        self._reach = reach
        self._terms = terms
        self._about_past = about_past
        self._seq_of: dict[int | UUID, int] = {}

    @property
    def candidates(self) -> Candidates:
        return self._fetched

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
                known=array(self.candidates.seqs),
                around=around,
                terms=array(self._terms),
                space=self._dense.space.id,
                **self._reach.params,
            )
        rows.sort()
        self._seq_of.update((row.id, row.of_seq) for row in rows)
        holds, place = np.zeros((len(self._terms), len(rows)), bool), dict(zip(self._terms, count()))
        for column, row in enumerate(rows):
            for term in row.held or ():
                holds[place[term], column] = True
        self._fetched = self._fetched.joined(
            Candidates(
                np.array([(*row[: len(FEATURES)], bool(row.vector)) for row in rows], candidates.FEATURES),
                np.array([row.eligible for row in rows], bool),
                candidates.stacked([row.vector for row in rows]),
                list(self._terms.values()),
                holds,
                {row.of_seq: sorted(row.marks) for row in rows if row.marks},
            )
        )

    def add_successors(self) -> None:
        """Take in the facts that make candidates outdated, and what replaced those, and so on."""
        asked = {0}
        for _ in range(MAX_SUCCESSIONS):
            named = {seq for marks in self.candidates.marks.values() for mark in marks for seq in mark}
            if not (lacking := named.difference(asked, self.candidates.seqs)):
                return
            self.add(sorted(lacking))
            asked |= lacking

    def fill(self, found: Leads, slots: int) -> bool:
        """Whether these memories could give so many different hits."""
        known = self.candidates
        turns, groups, wordings = set(), set(), set()
        summary, part_of, group, at = (
            known.rows[name].item for name in ("summary", "part_of", "group", "at")
        )
        for each in found:
            row = known.row_of.get(each if isinstance(each, int) else self._seq_of.get(each, 0))
            if row is None or not known.eligible[row] or summary(row):
                continue
            turns.add(part_of(row) or known.seqs[row])
            groups.add(group(row))
            wordings.add((known.vectors[row].tobytes(), at(row) // DAY_SECONDS))
            if min(len(turns), len(groups), len(wordings)) >= slots:
                return True
        return False


def in_turns(lists: Sequence[Leads]) -> Leads:
    """The best of each list, then the next best of each, and so on."""
    if len(lists) == 1:
        return lists[0]
    return [each for each in dict.fromkeys(chain(*zip_longest(*lists))) if each]
