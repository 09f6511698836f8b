"""Writing memories: the row, its content, its lineage and its outbox entry, in one transaction."""

import hmac
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from ebbtide.core import duplicates, keywords, reading, supersession
from ebbtide.core.scopes import View
from ebbtide.domain import confidence
from ebbtide.domain.draft import Draft
from ebbtide.errors import NotFound, Refused
from ebbtide.stores.postgres import Sql

_DETECTED_KINDS = ("semantic", "preference", "procedural", "constraint")

_INSERT = """
WITH memory AS (
    INSERT INTO memory (id, scope_id, seq, kind, confidence, importance, pinned, endorsed, valid_from, created_at,
                        confirmed_at, expires_at, thread, turn, strategy, roots, idempotency_mac)
    VALUES (%(id)s, %(scope)s, %(seq)s, %(kind)s, %(confidence)s, %(importance)s, %(pinned)s, %(endorsed)s, %(at)s,
            %(now)s, %(at)s, %(expires_at)s, %(thread)s,
            CASE WHEN %(is_turn)s THEN 1 + coalesce((
                SELECT turn FROM memory WHERE scope_id = %(scope)s AND thread = %(thread)s AND turn IS NOT NULL
                ORDER BY turn DESC LIMIT 1), 0) END,
            %(strategy)s, %(roots)s::bigint[], %(mac)s)),
content AS (
    INSERT INTO content (scope_id, seq, text, digest, key, at, session, environment, meta)
    VALUES (%(scope)s, %(seq)s, %(text)s, %(digest)s, %(key)s, %(at)s, %(session)s, %(environment)s, %(meta)s)),
edges AS (
    INSERT INTO edge (memory_id, source_id, position)
    SELECT %(id)s, * FROM unnest(%(sources)s::uuid[]) WITH ORDINALITY)
INSERT INTO outbox (scope_id, memory_id, task) SELECT %(scope)s, %(id)s, %(task)s WHERE %(kind)s <> 'cache'
"""

_SURROUNDINGS = f"""
SELECT (SELECT m.thread FROM memory m WHERE m.scope_id = %(scope)s AND m.seq = (
            SELECT seq FROM content WHERE scope_id = %(scope)s AND session = %(session)s LIMIT 1)) AS thread,
       (SELECT m.id FROM visible m WHERE m.scope_id = %(scope)s AND m.status <> 'closed' AND {reading.LIVE}
          AND m.seq = (SELECT seq FROM content WHERE scope_id = %(scope)s AND digest = %(digest)s
                       ORDER BY seq DESC LIMIT 1)) AS twin
"""


@dataclass(frozen=True)
class Written:
    """`existing` and `erased` are what an idempotency key found."""

    id: UUID
    outcome: Literal["created", "existing", "erased"]


def write(tx: View, drafts: Sequence[Draft], *, authority: str = "caller") -> list[Written]:
    """Write the drafts in order. `authority` is the reason recorded for what their `supersedes` closes."""
    key = mac_key(tx) if any(draft.idempotency_key for draft in drafts) else b""
    results = []
    for seq, draft in zip(reserve(tx, len(drafts)), drafts, strict=True):
        mac = idempotency_mac(key, tx, draft.idempotency_key) if draft.idempotency_key else None
        results.append((mac and _earlier(tx, mac, draft)) or _write_one(tx, draft, seq, mac, authority))
    return results


def reserve(tx: View, count: int) -> range:
    """The next `count` seqs of the scope."""
    tx.last_seq += count
    tx.execute("UPDATE scope SET last_seq = %(seq)s WHERE id = %(scope)s", seq=tx.last_seq)
    return range(tx.last_seq - count + 1, tx.last_seq + 1)


def mac_key(sql: Sql) -> bytes:
    return sql.value("SELECT mac_key FROM installation")  # type: ignore[no-any-return]


def idempotency_mac(key: bytes, view: View, idempotency_key: str) -> bytes:
    # Of the scope's name and not its id, which `retract_all` retires.
    return hmac.digest(key, json.dumps([view.name, idempotency_key]).encode(), "sha256")


def insert(tx: View, draft: Draft, memory_id: UUID, seq: int, **columns: Any) -> None:
    """Store one draft and nothing that follows from it. `columns` overrides what the draft implies."""
    at = draft.at or tx.now
    roots, support = weigh(tx, draft.sources) if draft.sources else ([seq], confidence.DEFAULT)
    detect = draft.detect and tx.policy.detect_changes and draft.kind in _DETECTED_KINDS
    values = {
        "id": memory_id,
        "seq": seq,
        "kind": draft.kind,
        "confidence": support if draft.confidence is None else draft.confidence,
        "importance": draft.importance,
        "pinned": draft.pinned,
        "endorsed": not (draft.sources or draft.strategy) if draft.endorsed is None else draft.endorsed,
        "at": at,
        "expires_at": _expiry(tx, draft, at),
        "thread": 0,
        "is_turn": draft.kind == "episodic" and draft.strategy is None,
        "strategy": draft.strategy,
        "roots": roots,
        "mac": None,
        "text": draft.text,
        "digest": draft.digest(at),
        "key": draft.key,
        "session": draft.session,
        "environment": draft.environment,
        "meta": Jsonb(draft.metadata),
        "sources": list(draft.sources),
        "task": "detect" if detect else "index",
    } | columns
    tx.execute(_INSERT, **values)
    if values["kind"] != "cache":
        keywords.add(tx, seq, draft.text)


def require_sources(tx: View, ids: Sequence[UUID], role: str = "source") -> None:
    rows = tx.rows(
        """SELECT id, EXISTS (SELECT FROM visible WHERE id = m.id) AS readable FROM memory m
           WHERE id = ANY(%(ids)s) AND scope_id = %(scope)s""",
        ids=list(ids),
    )
    readable = {row.id: row.readable for row in rows}
    for each in ids:
        if each not in readable:
            raise NotFound(f"The {role} {each} is not in this scope. Nothing was written.")
        if not readable[each]:
            raise Refused(f"The {role} {each} was retracted or erased. Recall again, and write without it.")


def weigh(view: View, sources: Sequence[UUID]) -> tuple[list[int], float]:
    """The distinct roots under these sources, and the confidence that they support."""
    roots = view.column(
        "SELECT DISTINCT unnest(roots) FROM memory WHERE id = ANY(%(ids)s) ORDER BY 1 LIMIT %(most)s",
        ids=list(sources),
        most=confidence.MAX_ROOTS,
    )
    return roots, support(view, roots)


def support(view: View, roots: Sequence[int]) -> float:
    return confidence.from_roots(
        view.column(
            """SELECT max(confidence) FROM memory WHERE scope_id = %(scope)s AND seq = ANY(%(roots)s::bigint[])
               GROUP BY coalesce(group_id, id)""",
            roots=list(roots),
        )
    )


def _earlier(tx: View, mac: bytes, draft: Draft) -> Written | None:
    row = tx.row(
        """SELECT m.id, (SELECT c.text = %(text)s FROM visible v JOIN content c USING (scope_id, seq)
                         WHERE v.id = m.id AND c.scope_id = %(scope)s) AS same
           FROM memory m WHERE idempotency_mac = %(mac)s""",
        mac=mac,
        text=draft.text,
    )
    if row is None:
        return None
    if row.same is False:
        raise Refused(
            f"That idempotency key belongs to memory {row.id}, whose text differs. Use another key."
        )
    return Written(row.id, "existing" if row.same else "erased")


def _write_one(tx: View, draft: Draft, seq: int, mac: bytes | None, authority: str) -> Written:
    if draft.sources:
        require_sources(tx, draft.sources)
    if draft.supersedes:
        require_sources(tx, draft.supersedes, "memory to supersede")
    memory_id = uuid4()
    around = tx.row(_SURROUNDINGS, session=draft.session, digest=draft.digest(draft.at or tx.now))
    insert(tx, draft, memory_id, seq, mac=mac, thread=(around.thread or seq) if draft.session else 0)
    for old_id in draft.supersedes:
        supersession.supersede(tx, old_id, memory_id, authority)
    if draft.key is not None:
        supersession.place_under_key(tx, memory_id, draft.key)
    elif around.twin and not draft.supersedes and draft.kind not in ("working", "task"):
        duplicates.join(tx, memory_id, around.twin, "same-text")
    return Written(memory_id, "created")


def _expiry(tx: View, draft: Draft, at: datetime) -> datetime | None:
    if draft.ttl is not None:
        return tx.now + draft.ttl
    return at + tx.policy.working_ttl if draft.kind == "working" and not draft.pinned else None
