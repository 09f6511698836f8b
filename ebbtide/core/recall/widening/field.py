"""The memories that one widening considers, read through the visibility view."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.index import keywords
from ebbtide.core.memories.read import FIRST_SOURCE_SEQ, IS_EXCERPT, IS_SUMMARY
from ebbtide.core.recall.dense import Dense
from ebbtide.core.recall.request import Reach
from ebbtide.core.recall.surveying import Survey
from ebbtide.core.recall.widening import wording
from ebbtide.core.recall.widening.rules import Item, Tie
from ebbtide.core.scopes import View
from ebbtide.domain import terms
from ebbtide.domain.pieces import LONG_CHARS
from ebbtide.domain.strategies import PASSAGE

MAX_EMBEDDED_HERE = 32
MAX_RELATIVES = 16
TURNS_AROUND = 3

# A short turn is judged whole. Its passages would only say it again.
_ROWS = f"""
WITH given AS (
    SELECT m.* FROM unnest((SELECT %(seqs)s::bigint[])) given, LATERAL (
        SELECT id, seq, strategy FROM memory WHERE scope_id = %(scope)s AND seq = given OFFSET 0) m
    UNION ALL
    SELECT m.* FROM unnest((SELECT %(ids)s::uuid[])) given, LATERAL (
        SELECT id, seq, strategy FROM memory WHERE id = given AND scope_id = %(scope)s OFFSET 0) m),
wanted AS (
    SELECT seq FROM given UNION SELECT {FIRST_SOURCE_SEQ} FROM given m WHERE {IS_EXCERPT}
    EXCEPT SELECT unnest((SELECT %(known)s::bigint[])))
SELECT m.seq, m.thread, coalesce(m.turn, 0) AS turn, {IS_SUMMARY} AS summary,
    CASE WHEN {IS_EXCERPT} THEN {FIRST_SOURCE_SEQ} END AS part_of,
    k.terms, k.length, k.information, k.asks, c.role, c.text,
    (SELECT vector FROM embedding_{{partition}}
     WHERE scope_id = %(scope)s AND seq = m.seq AND space_id = %(space)s)
FROM wanted,
    LATERAL (SELECT * FROM visible WHERE scope_id = %(scope)s AND seq = wanted.seq OFFSET 0) m,
    LATERAL (SELECT * FROM keyword_{{partition}} WHERE scope_id = %(scope)s AND seq = m.seq OFFSET 0) k,
    LATERAL (SELECT role, left(text, {wording.READ_CHARS}) AS text FROM content_{{partition}}
             WHERE scope_id = %(scope)s AND seq = m.seq OFFSET 0) c
WHERE {{admitted}} AND (m.strategy IS DISTINCT FROM '{PASSAGE}' OR (
    SELECT length(text) > {LONG_CHARS} FROM content WHERE scope_id = %(scope)s AND seq = {FIRST_SOURCE_SEQ}))
"""
_GIVEN = """unnest((SELECT %(seqs)s::bigint[])) given,
    LATERAL (SELECT * FROM memory WHERE scope_id = %(scope)s AND seq = given OFFSET 0) g"""
_AROUND = f"""
SELECT DISTINCT near.seq FROM {_GIVEN}, LATERAL (
    SELECT seq FROM memory WHERE scope_id = %(scope)s AND thread = g.thread
      AND turn BETWEEN g.turn - {TURNS_AROUND} AND g.turn + {TURNS_AROUND} OFFSET 0) near
WHERE g.thread > 0
"""
# `among` counts the sources of which the relative is one. What a turn's facts led to is the turn's too.
_RELATIVES = f"""
SELECT g.seq AS giver, m.seq AS heir, r.among FROM {_GIVEN}, LATERAL (
    (SELECT source_id AS id, count(*) OVER () AS among FROM edge WHERE memory_id = g.id LIMIT {MAX_RELATIVES})
    UNION ALL (SELECT memory_id, 1 FROM edge WHERE source_id = g.id LIMIT {MAX_RELATIVES})
    UNION ALL SELECT g.superseded_by, 1
    UNION ALL (SELECT id, 1 FROM memory WHERE superseded_by = g.id LIMIT {MAX_RELATIVES})) r,
    LATERAL (SELECT seq FROM memory WHERE id = r.id AND scope_id = %(scope)s OFFSET 0) m
"""


class Field:
    def __init__(self, survey: Survey, reach: Reach, dense: Dense, scope_id: UUID) -> None:
        self._dense = dense
        self._scope_id = scope_id
        self._query = _ROWS.format(partition=survey.partition, admitted=reach.condition)
        self._params = {"space": survey.space.id, **reach.params}
        self._rows: dict[int, Any] = {}
        self._names: dict[int, frozenset[int]] = {}
        self._relatives: list[Any] = []
        self._traced: set[int] = set()
        self._marks = frozenset(keywords.hashed(scope_id, [terms.TELLS_WHEN, terms.BY_ASSISTANT]))
        self._typical: set[int] = set()

    def add(self, sql: View, seqs: Collection[int] = (), ids: Collection[UUID] = ()) -> None:
        """Take in these memories, and the turns of the facts and passages among them."""
        if seqs or ids:
            given = {"seqs": list(seqs), "ids": list(ids), "known": list(self._rows)}
            self._rows |= {row.seq: row for row in sql.rows(self._query, **given, **self._params)}

    def add_sample(self, sql: View, seqs: Collection[int]) -> None:
        self.add(sql, seqs)
        self._typical.update(map(self._owner, seqs))

    def add_surroundings(self, sql: View, seqs: Collection[int]) -> None:
        """Take in the turns round these items, and their relatives by lineage."""
        owners = set(seqs)
        untraced = [seq for seq in self._rows if self._owner(seq) in owners and seq not in self._traced]
        relatives = sql.rows(_RELATIVES, seqs=untraced)
        self._traced.update(untraced)
        self._relatives += relatives
        self.add(sql, [*sql.column(_AROUND, seqs=untraced), *(each.heir for each in relatives)])

    def embed_unindexed(self) -> None:
        lacking = sorted(seq for seq, row in self._rows.items() if not (self.vector(seq) or row.summary))
        room = MAX_EMBEDDED_HERE - len(self._dense.fresh)
        if lacking and room and self._dense.can_compare:
            self._dense.embed_fresh({seq: self._rows[seq].text for seq in lacking[-room:]})

    def count(self, seqs: Collection[int]) -> int:
        """How many items these memories make. A word of a turn is in its facts and passages too."""
        return len({self._owner(seq) for seq in seqs if seq in self._rows})

    def vector(self, seq: int) -> bytes | None:
        return self._rows[seq].vector or self._dense.fresh.get(seq)

    @property
    def is_indexed(self) -> bool:
        return any(row.vector for row in self._rows.values())

    def ties(self) -> list[Tie]:
        ties = []
        for giver, heir, among in self._relatives:
            # Retraction rewrites a summary without the retracted sources, so it need not be chosen as well.
            if heir not in self._rows or self._rows[heir].summary:
                continue
            # Two versions of a fact come from turns that may share no more than an attribute.
            if not (self._rows[giver].part_of and self._rows[heir].part_of):
                ties.append(Tie(self._owner(giver), self._owner(heir), among**-0.5))
        return ties

    def items(self, asked: Mapping[int, float]) -> list[Item]:
        """`asked` gives each of the topic's terms its share of them all."""
        vectors = [self.vector(seq) for seq in self._rows]
        similarities = self._dense.similarities(vectors).max(axis=0)
        similarity = dict(zip(self._rows, similarities.tolist(), strict=True))
        directions = dict(zip(self._rows, _directions(vectors), strict=True))
        members = defaultdict(list)
        for seq in self._rows:
            members[self._owner(seq)].append(seq)
        items = []
        for seq, parts in members.items():
            row, best = self._rows[seq], max(parts, key=lambda part: np.nan_to_num(similarity[part]))
            held = frozenset(row.terms) - self._marks
            items.append(
                Item(
                    seq=seq,
                    similarity=similarity[best],
                    coverage=sum(share for term, share in asked.items() if term in held),
                    vector=(directions[seq] + directions[best]) / 2,
                    terms=held,
                    names=self._names_in(row) & held,
                    thread=row.thread,
                    turn=row.turn if row.thread else 0,
                    by_assistant=row.role == "assistant",
                    asks=row.asks,
                    length=row.length,
                    information=row.information,
                    summary=row.summary,
                    typical=seq in self._typical,
                )
            )
        return items

    def _owner(self, seq: int) -> int:
        """The turn of a fact or passage, where that can be read, or else the memory itself."""
        turn = self._rows[seq].part_of if seq in self._rows else None
        return turn if turn in self._rows else seq

    def _names_in(self, row: Any) -> frozenset[int]:
        if row.seq not in self._names:
            self._names[row.seq] = frozenset(keywords.hashed(self._scope_id, wording.names(row.text)))
        return self._names[row.seq]


def _directions(vectors: Sequence[bytes | None]) -> NDArray[np.float32]:
    """Rows of length 1, or of zeros where a vector is lacking."""
    size = max(map(len, filter(None, vectors)), default=1)
    flat = np.frombuffer(b"".join(each or bytes(size) for each in vectors), np.int8)
    matrix = flat.reshape(len(vectors), size).astype(np.float32)
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1))
