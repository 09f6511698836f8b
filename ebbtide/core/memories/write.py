"""Writing memories: the row, its content, its lineage and its outbox entry, in one transaction."""

import hmac
import itertools
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID, uuid4

from ebbtide.core.memories import duplicates, read, retellings, rows, staleness, succession, versions
from ebbtide.core.memories.rules import confidence
from ebbtide.core.scopes import View
from ebbtide.domain.draft import Draft
from ebbtide.domain.records import Memory
from ebbtide.errors import NotFound, Refused
from ebbtide.stores.postgres import Sql

IMPORT_KEY_PREFIX = "import:"
_ROWS_PER_STATEMENT = 200

# Lists go as JSON: the driver adapts it faster, and the planner cannot see its length, so one plan serves every call.
_THREADS = """ARRAY(
    SELECT (SELECT thread FROM memory WHERE scope_id = %(scope)s AND seq = (
        SELECT seq FROM content_{partition} WHERE scope_id = %(scope)s AND session = name LIMIT 1))
    FROM json_array_elements_text(%(sessions)s::text::json) WITH ORDINALITY s (name, place) ORDER BY place)"""

_STORED_DIGESTS = """ARRAY(
    SELECT given FROM json_array_elements_text(%(digests)s::text::json) hex, decode(hex, 'hex') given
    WHERE EXISTS (SELECT FROM content_{partition} WHERE scope_id = %(scope)s AND digest = given OFFSET 0))"""

_RESERVE = "UPDATE scope SET last_seq = %(last_seq)s WHERE id = %(scope)s"
# All that a write without a key or sources must know, in the round trip that takes its seqs.
_BEGIN = f"""{_RESERVE}
RETURNING ({succession.WRITTEN_AT}) AS written_at, {_THREADS} AS threads, {_STORED_DIGESTS} AS stored"""

# No text for a memory that is held or erased.
_TAKEN_KEYS = """
SELECT m.idempotency_mac, m.id, (
    SELECT text FROM content_{partition} WHERE scope_id = %(scope)s AND m.scope_id = %(scope)s
      AND seq = (SELECT seq FROM visible WHERE id = m.id)) AS text
FROM memory m WHERE m.idempotency_mac = ANY((SELECT %(macs)s::bytea[])::bytea[])
UNION ALL SELECT idempotency_mac, id, NULL FROM banished
WHERE idempotency_mac = ANY((SELECT %(macs)s::bytea[])::bytea[])
"""

# A forgotten twin counts: once it is pruned, only the group leads a retraction to what came from it.
_TWIN = """
SELECT m.id FROM visible m WHERE m.scope_id = %(scope)s AND m.status <> 'closed' AND m.seq = (
    SELECT seq FROM content WHERE scope_id = %(scope)s AND digest = %(digest)s AND seq < %(seq)s
    ORDER BY seq DESC LIMIT 1)
"""

_NAMED = """
SELECT id, scope_id, EXISTS (SELECT FROM visible WHERE id = m.id) AS readable FROM memory m
WHERE id = ANY(%(ids)s) AND (scope_id = %(scope)s OR id = ANY(%(inherited)s::uuid[])
    OR scope_id = ANY(ARRAY(SELECT scope_id FROM scope_name WHERE name = ANY(%(included)s::text[]))))
"""

_ROOT_CONFIDENCES = """
SELECT max(confidence) FROM (
    SELECT id, group_id, confidence FROM memory WHERE scope_id = %(scope)s AND seq = ANY(%(roots)s::bigint[])
    UNION ALL SELECT root.* FROM memory s, LATERAL (
        SELECT id, group_id, confidence FROM memory WHERE scope_id = s.scope_id AND seq = ANY(s.roots) OFFSET 0) root
    WHERE s.id = ANY(%(sources)s::uuid[]) AND s.scope_id <> %(scope)s) roots
GROUP BY coalesce(group_id, id)
"""


@dataclass(frozen=True)
class Written:
    """`existing` and `erased` are what an idempotency key found. `memory` is there if the insert gave it."""

    id: UUID
    outcome: Literal["created", "existing", "erased"]
    memory: Memory | None = None


def write(
    tx: View, drafts: Sequence[Draft], *, authority: str = "caller", inherited: Collection[UUID] = ()
) -> list[Written]:
    """Write the drafts in order. `authority` is the reason recorded for what their `supersedes` closes.

    `inherited` are the far sources of the version that a draft replaces.
    """
    results = []
    for start in range(0, len(drafts), _ROWS_PER_STATEMENT):
        results += _write_run(tx, drafts[start : start + _ROWS_PER_STATEMENT], authority, inherited)
    return results


def memories(tx: View, results: Sequence[Written]) -> dict[UUID, Memory]:
    """What one `write` has just left. A single draft that touched another memory may have changed any of them."""
    inserted = {each.id: each.memory for each in results if each.memory}
    return inserted if len(inserted) == len(results) else read.by_ids(tx, [each.id for each in results])


class Keys:
    """The idempotency keys of some drafts, and the memories that have them already."""

    def __init__(self, view: View, drafts: Sequence[Draft]) -> None:
        given = {draft.idempotency_key for draft in drafts if draft.idempotency_key}
        secret = mac_key(view) if given else b""
        self.macs = {each: idempotency_mac(secret, view, each) for each in given}
        query = _TAKEN_KEYS.format(partition=view.partition)
        found = view.rows(query, macs=list(self.macs.values())) if given else []
        self._taken = {mac: (memory_id, text) for mac, memory_id, text in found}

    def earlier(self, draft: Draft) -> Written | None:
        """What became of an earlier write with the draft's key, if there was one."""
        key = draft.idempotency_key
        if key is None or self.macs[key] not in self._taken:
            return None
        memory_id, text = self._taken[self.macs[key]]
        # An import makes its keys from the text, whatever its spacing.
        if text not in (None, draft.text) and not key.startswith(IMPORT_KEY_PREFIX):
            raise Refused(
                f"That idempotency key belongs to memory {memory_id}, whose text differs. Use another key."
            )
        return Written(memory_id, "erased" if text is None else "existing")

    def take(self, draft: Draft, memory_id: UUID) -> bytes | None:
        if draft.idempotency_key is None:
            return None
        mac = self.macs[draft.idempotency_key]
        self._taken[mac] = memory_id, draft.text
        return mac


def threads(view: View, sessions: Collection[str]) -> dict[str, int]:
    """The numbers of those sessions that have begun."""
    query = f"SELECT {_THREADS}".format(partition=view.partition)
    return _begun(sessions, view.value(query, sessions=json.dumps(list(sessions))))


def _begun(sessions: Collection[str], numbers: Sequence[int | None]) -> dict[str, int]:
    return {name: thread for name, thread in zip(sessions, numbers, strict=True) if thread}


def reserve(tx: View, count: int) -> range:
    """The next `count` seqs of the scope."""
    tx.last_seq += count
    tx.execute(_RESERVE, last_seq=tx.last_seq)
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


def require_sources(
    tx: View, ids: Sequence[UUID], role: str = "source", inherited: Collection[UUID] = ()
) -> None:
    """Lock the included scopes that they are in, so that a retraction there sees this write or refuses it.

    An inherited source needs no lock: its retraction reaches the earlier version, and so locks this scope.
    """
    included = list(tx.included) if role == "source" else []
    named = {"ids": list(ids), "inherited": list(inherited), "included": included}
    found = tx.rows(_NAMED, **named)
    while tx.lock_too(row.scope_id for row in found if row.id not in inherited):
        found = tx.rows(_NAMED, **named)
    readable = {row.id: row.readable for row in found}
    for each in ids:
        if each not in readable:
            others = ", or one that it includes" if included else ""
            raise NotFound(f"The {role} {each} is not in this scope{others}. Nothing was written.")
        if not readable[each]:
            raise Refused(f"The {role} {each} was retracted or erased. Recall again, and write without it.")


def weigh(view: View, sources: Sequence[UUID]) -> tuple[list[int], float]:
    """The distinct roots in this scope under these sources, and the confidence that they support."""
    roots = view.column(
        """SELECT DISTINCT unnest(roots) FROM memory WHERE id = ANY(%(ids)s) AND scope_id = %(scope)s
           ORDER BY 1 LIMIT %(most)s""",
        ids=list(sources),
        most=confidence.MAX_ROOTS,
    )
    return roots, support(view, roots, sources)


def support(view: View, roots: Sequence[int], sources: Sequence[UUID] = ()) -> float:
    """What these roots support, together with the roots of those `sources` that are in other scopes."""
    return confidence.from_roots(view.column(_ROOT_CONFIDENCES, roots=list(roots), sources=list(sources)))


def _write_run(
    tx: View, drafts: Sequence[Draft], authority: str, inherited: Collection[UUID]
) -> list[Written]:
    """Most drafts touch no other memory, and go in together. One that may is inserted before it is linked."""
    keys = Keys(tx, drafts)
    sessions = list({draft.session for draft in drafts if draft.session})
    digests = [draft.digest(draft.at or tx.now, tx.policy.zone) for draft in drafts]
    latest = tx.last_seq
    tx.last_seq += sum(keys.earlier(draft) is None for draft in drafts)
    begin = _BEGIN.format(partition=tx.partition)
    found = tx.row(
        begin, last_seq=tx.last_seq, seq=latest, sessions=json.dumps(sessions), digests=_in_hex(digests)
    )
    now, seen = succession.moment_after(tx, found.written_at), set(found.stored)
    if now != tx.now:  # An episode's digest depends on its day.
        digests = [draft.digest(draft.at or now, tx.policy.zone) for draft in drafts]
        query = f"SELECT {_STORED_DIGESTS}".format(partition=tx.partition)
        seen = set(tx.value(query, digests=_in_hex(digests)))
    begun, seqs = _begun(sessions, found.threads), itertools.count(latest + 1)
    weights: dict[tuple[UUID, ...], tuple[list[int], float]] = {}
    waiting: list[rows.Row] = []
    derived: dict[UUID, str | None] = {}
    results, linked = [], False
    for given, digest in zip(drafts, digests, strict=True):
        if earlier := keys.earlier(given):
            results.append(earlier)
            continue
        draft = succession.complete(tx, given, now)
        at = draft.at or now
        if (draft.kind, at) != (given.kind, given.at or now):
            digest = draft.digest(at, tx.policy.zone)
        if draft.sources and draft.sources not in weights:
            require_sources(tx, draft.sources, inherited=inherited)
            weights[draft.sources] = weigh(tx, draft.sources)
        memory_id, seq = uuid4(), next(seqs)
        thread = begun.setdefault(draft.session, seq) if draft.session else 0
        weight, mac = weights.get(draft.sources), keys.take(draft, memory_id)
        columns = {"mac": mac, "digest": digest, "thread": thread, "created_at": now if given.at else at}
        waiting.append(rows.make(tx, draft, memory_id, seq, weight, **columns))
        if draft.sources:
            derived[memory_id] = draft.strategy
        if draft.supersedes or draft.key is not None or digest in seen:
            rows.insert(tx, waiting)
            waiting.clear()
            _link(tx, draft, memory_id, seq, digest, authority)
            linked = True
        seen.add(digest)
        results.append(Written(memory_id, "created"))
    if not linked and not derived:
        inserted = rows.insert_unrelated(tx, waiting)
        return [Written(each.id, each.outcome, inserted.get(each.id)) for each in results]
    rows.insert(tx, waiting)
    staleness.begin(tx, list(derived))
    retellings.begin(tx, [each for each, strategy in derived.items() if strategy])
    return results


def _in_hex(digests: Sequence[bytes]) -> str:
    return json.dumps([each.hex() for each in digests])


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
