"""Reading memories' features, terms and vectors from Postgres as a few long strings of bytes.

A row apiece would cost several times as much, in the server and in Python.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.recall.pool import FEATURES, MARKS
from ebbtide.core.recall.rules import candidates
from ebbtide.core.recall.snapshots.snapshot import Arrays, Marked
from ebbtide.core.scopes import View
from ebbtide.stores.postgres import array

_STATE = {
    "id_start": "u8",
    "shelf": "i2",
    "is_turn": "?",
    "expires": "?",
    "expires_us": "i8",
    "term_count": "i4",
}
_ROW = np.dtype([*candidates.FEATURES.descr, *_STATE.items(), ("hidden", "?"), ("norm", "f4")], align=True)
_SQL = FEATURES | {
    "id_start": "substring(uuid_send(m.id) FOR 8)",
    "shelf": "m.shelf",
    "is_turn": "m.turn IS NOT NULL",
    "expires": "m.expires_at IS NOT NULL",
    "expires_us": "coalesce(m.expires_at, 'epoch')",
    "term_count": "cardinality(k.terms)",
}
_SEND = {
    "i2": "int2send",
    "i4": "int4send",
    "i8": "int8send",
    "f4": "float4send",
    "f8": "float8send",
    "b1": "boolsend",
}

_OF_ALL = (
    "seq",
    "id_start",
    "group",
    "thread",
    "turn",
    "at",
    "importance",
    "confidence",
    "is_fact",
    "is_turn",
)
# These are zero in a memory that is not unusual.
_OF_UNUSUAL = (
    "helped",
    "misled",
    "stale",
    "suppressed",
    "summary",
    "part_of",
    "shelf",
    "expires",
    "expires_us",
)
_UNUSUAL = """(m.strategy IS NOT NULL OR m.shelf <> 0 OR m.status <> 'active' OR m.stale OR m.helped <> 0
    OR m.misled <> 0 OR m.expires_at IS NOT NULL)"""
_OF_KEYWORD = ("length", "information", "labelled", "asks", "term_count")
# An array's elements, each after its length, follow a header of 20 bytes.
_TERM = np.dtype([("length", "V4"), ("term", ">i8")])


def _sent(names: Sequence[str], only: str = "true") -> str:
    """For each field, which is never null, the SQL for its values end to end."""
    special = {"id_start": "", "group": "", "expires_us": "timestamptz_send"}
    sends = {name: special[name] if name in special else _SEND[_ROW[name].str[1:]] for name in names}
    return ", ".join(
        f"string_agg({send}({_SQL[name]}), '') FILTER (WHERE {only}) AS of_{name}"
        for name, send in sends.items()
    )


# A lookup of many keys in each table is quicker than a join of them. All is read at one instant.
_READ = f"""
WITH found AS MATERIALIZED (
    SELECT {_sent(_OF_ALL)}, {_sent(_OF_UNUSUAL, "unusual")},
        string_agg(int8send(seq), '') FILTER (WHERE unusual) AS unusual, array_agg(seq) AS seqs, array_agg(id) AS ids
    FROM (SELECT *, {_UNUSUAL} AS unusual FROM memory m WHERE m.scope_id = %(scope)s AND {{which}} OFFSET 0) m)
SELECT {", ".join(f"of_{name}" for name in _OF_ALL + _OF_UNUSUAL)}, unusual, k.*, e.*,
    (SELECT hidden_upto FROM scope WHERE id = %(scope)s),
    ARRAY(SELECT (SELECT seq FROM memory WHERE id = memory_id) FROM hold WHERE memory_id = ANY(ids) AND active) AS held,
    ARRAY(SELECT memory_id FROM outdating WHERE memory_id = ANY(ids)) AS marked
FROM found, LATERAL (
    SELECT {_sent(_OF_KEYWORD)}, string_agg(int8send(seq), '') AS keyed,
        string_agg(substring(array_send(k.terms) FROM 21), '') AS terms
    FROM keyword_{{partition}} k WHERE k.scope_id = %(scope)s AND k.seq = ANY(seqs)) k, LATERAL (
    SELECT string_agg(int8send(seq), '') AS embedded, string_agg(vector, '') AS vectors
    FROM embedding_{{partition}} WHERE scope_id = %(scope)s AND seq = ANY(seqs) AND space_id = %(space)s) e
""".replace(" FILTER (WHERE true)", "")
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
    ordered = np.sort(_numbers(sent.of_seq))
    rows = np.zeros(len(ordered), _ROW)
    for keys, names in ((sent.of_seq, _OF_ALL), (sent.unusual, _OF_UNUSUAL), (sent.keyed, _OF_KEYWORD)):
        if keys:
            places = ordered.searchsorted(_numbers(keys))
            for name in names:
                rows[name][places] = np.frombuffer(getattr(sent, f"of_{name}"), _ROW[name].newbyteorder(">"))
    rows["hidden"] = ordered <= sent.hidden_upto
    rows["hidden"][ordered.searchsorted(sent.held)] = True
    terms = np.frombuffer(sent.terms or b"", _TERM)["term"].astype(np.int64)
    if not np.array_equal(
        keyed := _numbers(sent.keyed), ordered
    ):  # An index gives them in order, but no plan has to.
        terms = terms[np.repeat(keyed, np.frombuffer(sent.of_term_count, ">i4")).argsort(kind="stable")]
    marked = view.rows(_MARKED, ids=array(each.hex for each in set(sent.marked))) if sent.marked else []
    marks = {row.seq: Marked(sorted(row.marks), row.seqs or [], bool(row.expires)) for row in marked}
    return Arrays(rows, _vectors(rows, sent.embedded, sent.vectors), terms, marks), sent.hidden_upto


def _numbers(sent: bytes | None) -> NDArray[np.int64]:
    return np.frombuffer(sent or b"", ">i8").astype(np.int64)


def _vectors(rows: NDArray[Any], seqs: bytes | None, vectors: bytes | None) -> NDArray[np.int8]:
    if seqs is None or vectors is None:
        return np.zeros((len(rows), 0), np.int8)
    places = np.searchsorted(rows["seq"], _numbers(seqs))
    sent = np.frombuffer(vectors, np.int8).reshape(len(places), -1)
    matrix = np.zeros((len(rows), sent.shape[1]), np.int8)
    matrix[places] = sent
    rows["embedded"][places] = True
    rows["norm"] = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.int32))
    return matrix
