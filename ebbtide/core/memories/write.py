"""Writing memories: the row, its content, its lineage and its outbox entry, in one transaction."""

import hmac
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID, uuid4

from ebbtide.core.memories import duplicates, read, rows, versions
from ebbtide.core.memories.rules import confidence
from ebbtide.core.scopes import View
from ebbtide.domain.draft import Draft
from ebbtide.errors import NotFound, Refused
from ebbtide.stores.postgres import Sql

_ROWS_PER_STATEMENT = 200

# For a run of drafts: which sessions have begun, which digests are stored, which idempotency keys are taken.
_SURROUNDINGS = """
SELECT ARRAY(SELECT (SELECT thread FROM memory WHERE scope_id = %(scope)s AND seq = (
                 SELECT seq FROM content WHERE scope_id = %(scope)s AND session = name LIMIT 1))
             FROM unnest((SELECT %(sessions)s::text[])) name) AS threads,
    ARRAY(SELECT given FROM unnest((SELECT %(digests)s::bytea[])) given
          WHERE EXISTS (SELECT FROM content WHERE scope_id = %(scope)s AND digest = given OFFSET 0)) AS digests,
    ARRAY(SELECT given FROM unnest((SELECT %(macs)s::bytea[])) given
          WHERE EXISTS (SELECT FROM memory WHERE idempotency_mac = given OFFSET 0)) AS macs
"""

_TWIN = f"""
SELECT m.id FROM visible m WHERE m.scope_id = %(scope)s AND m.status <> 'closed' AND {read.LIVE} AND m.seq = (
    SELECT seq FROM content WHERE scope_id = %(scope)s AND digest = %(digest)s AND seq < %(seq)s
    ORDER BY seq DESC LIMIT 1)
"""


@dataclass(frozen=True)
class Written:
    """`existing` and `erased` are what an idempotency key found."""

    id: UUID
    outcome: Literal["created", "existing", "erased"]


def write(tx: View, drafts: Sequence[Draft], *, authority: str = "caller") -> list[Written]:
    """Write the drafts in order. `authority` is the reason recorded for what their `supersedes` closes."""
    key = mac_key(tx) if any(draft.idempotency_key for draft in drafts) else b""
    seqs, results = reserve(tx, len(drafts)), []
    for start in range(0, len(drafts), _ROWS_PER_STATEMENT):
        run = slice(start, start + _ROWS_PER_STATEMENT)
        results += _write_run(tx, drafts[run], seqs[run], key, authority)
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
    weight = weigh(tx, draft.sources) if draft.sources else None
    rows.insert(tx, [rows.make(tx, draft, memory_id, seq, weight, **columns)])


def require_sources(tx: View, ids: Sequence[UUID], role: str = "source") -> None:
    found = tx.rows(
        """SELECT id, EXISTS (SELECT FROM visible WHERE id = m.id) AS readable FROM memory m
           WHERE id = ANY(%(ids)s) AND scope_id = %(scope)s""",
        ids=list(ids),
    )
    readable = {row.id: row.readable for row in found}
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


def _earlier(tx: View, mac: bytes, draft: Draft) -> Written:
    row = tx.row(
        """SELECT m.id, (SELECT c.text = %(text)s FROM visible v JOIN content c USING (scope_id, seq)
                         WHERE v.id = m.id AND c.scope_id = %(scope)s) AS same
           FROM memory m WHERE idempotency_mac = %(mac)s""",
        mac=mac,
        text=draft.text,
    )
    if row.same is False:
        raise Refused(
            f"That idempotency key belongs to memory {row.id}, whose text differs. Use another key."
        )
    return Written(row.id, "existing" if row.same else "erased")


def _write_run(tx: View, drafts: Sequence[Draft], seqs: range, key: bytes, authority: str) -> list[Written]:
    """Most drafts touch no other memory, and go in together. One that may is inserted before it is linked."""
    macs = [draft.idempotency_key and idempotency_mac(key, tx, draft.idempotency_key) for draft in drafts]
    digests = [draft.digest(draft.at or tx.now) for draft in drafts]
    sessions = list({draft.session for draft in drafts if draft.session})
    around = tx.row(_SURROUNDINGS, sessions=sessions, digests=digests, macs=[mac for mac in macs if mac])
    threads = {name: thread for name, thread in zip(sessions, around.threads, strict=True) if thread}
    seen = {*around.digests, *around.macs}
    weights: dict[tuple[UUID, ...], tuple[list[int], float]] = {}
    waiting: list[rows.Row] = []
    results = []
    for draft, seq, digest, mac in zip(drafts, seqs, digests, macs, strict=True):
        if mac and mac in seen:
            rows.insert(tx, waiting)
            waiting.clear()
            results.append(_earlier(tx, mac, draft))
            continue
        if draft.sources and draft.sources not in weights:
            require_sources(tx, draft.sources)
            weights[draft.sources] = weigh(tx, draft.sources)
        memory_id = uuid4()
        thread = threads.setdefault(draft.session, seq) if draft.session else 0
        weight = weights.get(draft.sources)
        waiting.append(rows.make(tx, draft, memory_id, seq, weight, mac=mac, digest=digest, thread=thread))
        if draft.supersedes or draft.key is not None or digest in seen:
            rows.insert(tx, waiting)
            waiting.clear()
            _link(tx, draft, memory_id, seq, digest, authority)
        seen.update((digest, mac))
        results.append(Written(memory_id, "created"))
    rows.insert(tx, waiting)
    return results


def _link(tx: View, draft: Draft, memory_id: UUID, seq: int, digest: bytes, authority: str) -> None:
    if draft.supersedes:
        require_sources(tx, draft.supersedes, "memory to supersede")
    for old_id in draft.supersedes:
        versions.supersede(tx, old_id, memory_id, authority)
    if draft.key is not None:
        versions.place_under_key(tx, memory_id, draft.key)
    elif not draft.supersedes and draft.kind not in ("working", "task"):
        twin = tx.value(_TWIN, digest=digest, seq=seq)
        if twin is not None:
            duplicates.join(tx, memory_id, twin, "same-text")
