"""Reading memories' features, terms and vectors from Postgres as a few long strings of bytes.

A row apiece would cost several times as much, in the server and in Python.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.recall.pool import FEATURES, MARKS
from ebbtide.core.recall.snapshots.snapshot import Arrays, Marked
from ebbtide.core.scopes import View
from ebbtide.stores.postgres import array

_OF_MEMORY = {
    "seq": "i8",
    "group": "V16",
    "thread": "i8",
    "turn": "i4",
    "at": "f8",
    "importance": "f8",
    "confidence": "f8",
    "helped": "i4",
    "misled": "i4",
    "stale": "?",
    "suppressed": "?",
    "summary": "?",
    "part_of": "i8",
    "is_fact": "?",
    "shelf": "i2",
    "is_turn": "?",
    "expires_us": "i8",
}
_OF_KEYWORD = {"length": "i4", "information": "f4", "labelled": "?", "asks": "?", "term_count": "i4"}
_ROW = np.dtype(
    [*(_OF_MEMORY | _OF_KEYWORD | {"hidden": "?", "embedded": "?", "norm": "f4"}).items()], align=True
)
_SQL = FEATURES | {
    "seq": "m.seq",
    "shelf": "m.shelf",
    "is_turn": "m.turn IS NOT NULL",
    "expires_us": "coalesce(m.expires_at, 'infinity')",
    "term_count": "cardinality(k.terms)",
    "key": "k.seq",
}


def _sent(fields: Mapping[str, str]) -> tuple[str, np.dtype[Any]]:
    """The SQL that sends these fields of every row, none of them null, and the layout of what it sends."""
    layout = [("count", "V4")]
    for name, kind in fields.items():
        layout += [(f"type_and_length_of_{name}", "V8"), (name, f">{kind}")]
    return f"string_agg(record_send(ROW({', '.join(map(_SQL.__getitem__, fields))})), '')", np.dtype(layout)


_MEMORIES, _MEMORY = _sent(_OF_MEMORY)
_KEYWORDS, _KEYWORD = _sent({"key": "i8"} | _OF_KEYWORD)
# An array's elements, each after its length, follow a header of 20 bytes.
_TERM = np.dtype([("length", "V4"), ("term", ">i8")])

# A lookup of many keys in each table is quicker than a join of them. All is read at one instant.
_READ = f"""
WITH found AS MATERIALIZED (
    SELECT {_MEMORIES} AS memories, array_agg(m.seq) AS seqs, array_agg(m.id) AS ids
    FROM memory m WHERE m.scope_id = %(scope)s AND {{which}})
SELECT memories, k.*, e.*, (SELECT hidden_upto FROM scope WHERE id = %(scope)s),
    ARRAY(SELECT (SELECT seq FROM memory WHERE id = memory_id) FROM hold WHERE memory_id = ANY(ids) AND active) AS held,
    ARRAY(SELECT memory_id FROM outdating WHERE memory_id = ANY(ids)) AS marked
FROM found, LATERAL (
    SELECT {_KEYWORDS} AS keywords, string_agg(substring(array_send(k.terms) FROM 21), '') AS terms
    FROM keyword_{{partition}} k WHERE k.scope_id = %(scope)s AND k.seq = ANY(seqs)) k, LATERAL (
    SELECT string_agg(int8send(seq), '') AS embedded, string_agg(vector, '') AS vectors
    FROM embedding_{{partition}} WHERE scope_id = %(scope)s AND seq = ANY(seqs) AND space_id = %(space)s) e
"""
_MARKED = f"""
SELECT m.seq, {MARKS} AS marks, d.seqs, d.expires
FROM unnest((SELECT %(ids)s::uuid[])) given, LATERAL (SELECT id, seq FROM memory WHERE id = given OFFSET 0) m,
    LATERAL (
        SELECT array_agg(other.seq) AS seqs, bool_or(other.expires_at IS NOT NULL) AS expires
        FROM outdating o, LATERAL (
            SELECT seq, expires_at FROM memory
            WHERE id IN (o.fact_id, o.by_id, (SELECT superseded_by FROM memory WHERE id = o.fact_id)) OFFSET 0) other
        WHERE o.memory_id = m.id) d
"""


def read(
    view: View, space_id: int, shelves: Collection[int], seqs: Collection[int] | None
) -> tuple[Arrays, int]:
    """These memories, or all, if they are on these shelves. And the scope's `hidden_upto` at that instant."""
    # With `+ 0`, no plan can prefer the index of whole shelves.
    on_shelves = f"IN ({', '.join(map(str, shelves))})"
    which = (
        f"m.shelf {on_shelves}"
        if seqs is None
        else f"m.seq = ANY((SELECT %(seqs)s::bigint[])::bigint[]) AND m.shelf + 0 {on_shelves}"
    )
    sent = view.row(
        _READ.format(which=which, partition=view.partition), space=space_id, seqs=array(seqs or ())
    )
    memories = np.frombuffer(sent.memories or b"", _MEMORY)
    keywords = np.frombuffer(sent.keywords or b"", _KEYWORD)
    rows = np.zeros(len(memories), _ROW)
    rows[list(_OF_MEMORY)] = _in_order(memories, memories["seq"])[list(_OF_MEMORY)]
    rows[list(_OF_KEYWORD)] = _in_order(keywords, keywords["key"])[list(_OF_KEYWORD)]
    rows["hidden"] = (rows["seq"] <= sent.hidden_upto) | np.isin(rows["seq"], sent.held)
    terms = np.frombuffer(sent.terms or b"", _TERM)["term"].astype(np.int64)
    terms = _in_order(terms, np.repeat(keywords["key"], keywords["term_count"]))
    marked = view.rows(_MARKED, ids=array(each.hex for each in set(sent.marked))) if sent.marked else []
    marks = {row.seq: Marked(sorted(row.marks), row.seqs or [], bool(row.expires)) for row in marked}
    return Arrays(rows, _vectors(rows, sent.embedded, sent.vectors), terms, marks), sent.hidden_upto


def _in_order(items: NDArray[Any], keys: NDArray[Any]) -> NDArray[Any]:
    """An index gives them in order as a rule, but no plan has to."""
    return items if (keys[:-1] <= keys[1:]).all() else items[np.argsort(keys, kind="stable")]


def _vectors(rows: NDArray[Any], seqs: bytes | None, vectors: bytes | None) -> NDArray[np.int8]:
    if seqs is None or vectors is None:
        return np.zeros((len(rows), 0), np.int8)
    places = np.searchsorted(rows["seq"], np.frombuffer(seqs, ">i8"))
    sent = np.frombuffer(vectors, np.int8).reshape(len(places), -1)
    matrix = np.zeros((len(rows), sent.shape[1]), np.int8)
    matrix[places] = sent
    rows["embedded"][places] = True
    rows["norm"] = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.int32))
    return matrix
