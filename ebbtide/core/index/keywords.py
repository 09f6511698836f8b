"""The keyword index's entries. They are written with the memory, so a text can be found at once."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from ebbtide.core.index.rules import information, searchable
from ebbtide.core.runtime import Runtime, Space
from ebbtide.core.scopes import lock_all
from ebbtide.domain.terms import analyse

_TURNS = f"""
WITH turn AS (
    SELECT DISTINCT m.* FROM memory new, LATERAL (
        SELECT scope_id, seq, thread, turn FROM visible
        WHERE scope_id = new.scope_id AND thread = new.thread AND turn BETWEEN new.turn - 1 AND new.turn
        OFFSET 0) m
    WHERE new.id = ANY((SELECT %(ids)s::uuid[])::uuid[]) AND new.thread > 0)
SELECT t.scope_id, t.seq, t.turn, c.text,
    (SELECT vector FROM embedding WHERE scope_id = t.scope_id AND seq = t.seq AND space_id = %(space)s),
    (SELECT (SELECT asks FROM keyword WHERE scope_id = m.scope_id AND seq = m.seq) FROM visible m
     WHERE scope_id = t.scope_id AND thread = t.thread AND turn = t.turn - 1 LIMIT 1) AS asked,
    (SELECT (SELECT left(text, {information.REACTION_CHARS}) FROM content
             WHERE scope_id = m.scope_id AND seq = m.seq)
     FROM visible m WHERE scope_id = t.scope_id AND thread = t.thread AND turn = t.turn + 1 LIMIT 1) AS reply
FROM turn t, LATERAL (SELECT text FROM content WHERE scope_id = t.scope_id AND seq = t.seq OFFSET 0) c
"""


def hashed(scope_id: UUID, terms: Iterable[str]) -> list[int]:
    """Salted by scope, so that an index lookup never meets another scope's rows."""
    return [
        int.from_bytes(
            hashlib.blake2b(term.encode(), digest_size=8, salt=scope_id.bytes).digest(), signed=True
        )
        for term in terms
    ]


def entry(
    scope_id: UUID, text: str, speaker: str | None, role: str | None, attribute: str | None
) -> dict[str, Any]:
    """The columns of a text's row in `keyword`."""
    analysis = analyse(searchable.with_attribute(text, attribute), speaker, role)
    columns = {name: getattr(analysis, name) for name in ("length", "information", "speaker", "asks")}
    return columns | {"terms": hashed(scope_id, analysis.terms)}


def reassess(rt: Runtime, space: Space, ids: Sequence[UUID]) -> None:
    """Judge newly embedded turns, and the turn before each, in the light of their conversation."""
    with rt.db.connect() as sql:
        rows = sql.rows(_TURNS, ids=list(ids), space=space.id)
    if not rows:
        return
    turns = (information.Turn(row.text, row.turn, bool(row.asked), row.reply or "") for row in rows)
    values = [
        float(information.information(turn, space.model, row.vector))
        for turn, row in zip(turns, rows, strict=True)
    ]
    with rt.db.transaction() as sql:
        # Others change these rows under the scope's lock, in an order of their own.
        lock_all(sql, {row.scope_id for row in rows})
        for scope_id in {row.scope_id for row in rows}:
            own = {
                row.seq: value for row, value in zip(rows, values, strict=True) if row.scope_id == scope_id
            }
            sql.execute(
                """UPDATE keyword SET information = (%(values)s::real[])[array_position(%(seqs)s::bigint[], seq)]
                   WHERE scope_id = %(scope)s AND seq = ANY(%(seqs)s::bigint[])""",
                scope=scope_id,
                seqs=list(own),
                values=list(own.values()),
            )
