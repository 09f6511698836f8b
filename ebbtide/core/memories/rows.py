"""Inserting memories' rows: the memory, its content, keywords, edges and outbox entry, in one statement."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from ebbtide.core.index import keywords
from ebbtide.core.memories import read
from ebbtide.core.memories.rules import confidence
from ebbtide.core.scopes import View
from ebbtide.domain import zones
from ebbtide.domain.detection import DETECTED_KINDS
from ebbtide.domain.draft import Draft
from ebbtide.domain.records import Memory

Row = dict[str, Any]

# One JSON parameter costs the driver a fraction of what a parameter for each column does.
_ROWS = """
WITH new AS (
    SELECT * FROM json_to_recordset(%(rows)s::text::json) AS r (
        id uuid, seq bigint, kind text, confidence float, importance float, pinned bool, endorsed bool,
        at timestamptz, created_at timestamptz, expires_at timestamptz,
        thread bigint, is_turn bool, strategy text, roots bigint[],
        mac bytea, text text, digest bytea, key text, session text, environment text, meta jsonb, sources uuid[],
        task text, terms bigint[], length int, information real, speaker text, asks bool,
        role text, said_by text, subject text, attribute text, value text, offset_minutes smallint)),
memories AS (
    INSERT INTO memory (id, scope_id, seq, kind, confidence, importance, pinned, endorsed, valid_from, created_at,
                        confirmed_at, expires_at, thread, turn, series, strategy, roots, idempotency_mac)
    SELECT id, %(scope)s, seq, kind, confidence, importance, pinned, endorsed, at, created_at, at, expires_at, thread,
        CASE WHEN is_turn THEN row_number() OVER (PARTITION BY thread, is_turn ORDER BY seq) + coalesce((
            SELECT turn FROM memory WHERE scope_id = %(scope)s AND thread = new.thread AND turn IS NOT NULL
            ORDER BY turn DESC LIMIT 1), 0) END,
        {series}, strategy, roots, mac
    FROM new RETURNING *),
contents AS (
    INSERT INTO content (scope_id, seq, text, digest, key, at, session, environment, meta,
                         role, speaker, subject, attribute, value, offset_minutes)
    SELECT %(scope)s, seq, text, digest, key, at, session, environment, meta,
        role, said_by, subject, attribute, value, offset_minutes FROM new RETURNING *),
words AS (
    INSERT INTO keyword (scope_id, seq, shelf, terms, length, information, speaker, asks)
    SELECT %(scope)s, seq, 0, terms, length, information, speaker, asks FROM new WHERE kind <> 'cache'),
queued AS (INSERT INTO outbox (scope_id, memory_id, task) SELECT %(scope)s, id, task FROM new WHERE kind <> 'cache')"""
# Left out where no row has a key: with a lookup in `content`, Postgres plans the statement anew for every write.
_SERIES = """CASE WHEN key IS NOT NULL THEN coalesce((
    SELECT series FROM memory WHERE scope_id = %(scope)s AND seq = (
        SELECT seq FROM content WHERE scope_id = %(scope)s AND key = new.key LIMIT 1)), seq) END"""
_INSERT = f"""{_ROWS},
named AS (
    SELECT new.id, s.*, EXISTS (SELECT FROM memory WHERE id = s.source AND scope_id <> %(scope)s OFFSET 0) AS far
    FROM new, unnest(sources) WITH ORDINALITY s (source, place)),
edges AS (INSERT INTO edge (memory_id, source_id, position) SELECT id, source, place FROM named WHERE NOT far)
INSERT INTO far_edge (memory_id, source_id, position) SELECT id, source, place FROM named WHERE far
"""
_INSERT_UNRELATED = f"""{_ROWS.format(series="NULL")}
SELECT {read.OWN_COLUMNS} FROM memories m JOIN contents c USING (seq)"""


def make(
    view: View,
    draft: Draft,
    memory_id: UUID,
    seq: int,
    weight: tuple[list[int], float] | None,
    **columns: Any,
) -> Row:
    """`weight` is the roots and support of its sources. `columns` overrides what the draft implies."""
    at = draft.at or view.now
    roots, support = weight or ([seq], confidence.DEFAULT)
    is_turn = draft.kind == "episodic" and draft.strategy is None
    row: Row = {
        "id": memory_id,
        "seq": seq,
        "kind": draft.kind,
        "confidence": support if draft.confidence is None else draft.confidence,
        "importance": draft.importance,
        "pinned": draft.pinned,
        "endorsed": not (draft.sources or draft.strategy) if draft.endorsed is None else draft.endorsed,
        "at": at,
        "offset_minutes": zones.offset_minutes(zones.local(at, view.policy.zone)),
        "created_at": view.now,
        "expires_at": _expiry(view, draft, at),
        "thread": 0,
        "is_turn": is_turn,
        "strategy": draft.strategy,
        "roots": roots or [seq],
        "text": draft.text,
        "key": draft.key,
        "session": draft.session,
        "environment": draft.environment,
        "meta": draft.metadata,
        "sources": draft.sources,
        "role": draft.role,
        "said_by": draft.said_by,
        **{name: getattr(draft, name, None) for name in ("subject", "attribute", "value")},
        "task": _task(view, draft, is_turn),
    } | columns
    if "digest" not in row:
        row["digest"] = draft.digest(at, view.policy.zone)
    if row["kind"] == "cache":
        return row
    return row | keywords.entry(view.id, draft.text, draft.said_by, draft.role, row["attribute"])


def insert(tx: View, rows: Sequence[Row]) -> None:
    if rows:
        series = _SERIES if any(row["key"] is not None for row in rows) else "NULL"
        tx.execute(_INSERT.format(series=series), rows=_as_json(rows))


def insert_unrelated(tx: View, rows: Sequence[Row]) -> dict[UUID, Memory]:
    """For rows with no source, key or twin. It gives them back, since reading them costs more than this."""
    stored = tx.rows(_INSERT_UNRELATED, rows=_as_json(rows)) if rows else []
    return {UUID(row.id): read.unrelated(tx, row) for row in stored}


def _task(view: View, draft: Draft, is_turn: bool) -> str:
    """What the write workflow does with it. Each task indexes it too."""
    if is_turn and draft.role and draft.detect:
        return "extract"
    compared = draft.kind in DETECTED_KINDS and draft.role != "assistant"
    return "detect" if compared and draft.detect and view.policy.detect_changes else "index"


def _as_json(rows: Sequence[Row]) -> str:
    return json.dumps(rows, ensure_ascii=False, default=_as_text)


def _as_text(value: bytes | datetime | UUID) -> str:
    return "\\x" + value.hex() if isinstance(value, bytes) else str(value)


def _expiry(view: View, draft: Draft, at: datetime) -> datetime | None:
    if draft.ttl is not None:
        return view.now + draft.ttl
    return at + view.policy.working_ttl if draft.kind == "working" and not draft.pinned else None
