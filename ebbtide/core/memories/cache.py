"""The application cache. Postgres holds each entry and its lineage; Valkey, where there is one, serves the value."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

from ebbtide.core.index import mirror
from ebbtide.core.memories import staleness, succession, tombstones, write
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View, across, reading
from ebbtide.domain.draft import Draft
from ebbtide.domain.records import CacheEntry
from ebbtide.errors import Unavailable

_ENTRY = """
FROM {table} m WHERE m.scope_id = %(scope)s AND m.kind = 'cache'
  AND m.seq = ANY(ARRAY(SELECT seq FROM content WHERE scope_id = %(scope)s AND digest = %(digest)s))
"""
# No change in one scope marks anything stale in another, so the read looks.
_FAR_SOURCE_CHANGED = f"""EXISTS (SELECT FROM far_edge e JOIN memory s ON s.id = e.source_id
    WHERE e.memory_id = m.id AND {staleness.CHANGED} OFFSET 0)"""


def _digest(key: str) -> bytes:
    # Of another length than a memory's digest, so that the two never meet in the index.
    return b"cache:" + hashlib.blake2b(key.encode(), digest_size=16).digest()


def put(
    rt: Runtime,
    ref: ScopeRef,
    key: str,
    value: Any,
    sources: Sequence[UUID],
    ttl: timedelta | None,
    include: Sequence[str] = (),
) -> CacheEntry:
    entry_id, digest = uuid4(), _digest(key)
    draft = Draft.model_construct(text=json.dumps(value, ensure_ascii=False), sources=tuple(sources))

    def store(tx: View) -> tuple[list[UUID], datetime]:
        write.require_sources(tx, sources)
        replaced = tx.column("SELECT m.id" + _ENTRY.format(table="memory"), digest=digest)
        if replaced:
            tombstones.erase(tx, replaced, "replaced")
        expires_at = tx.now + (ttl or tx.policy.cache_ttl)
        columns = {"digest": digest, "created_at": succession.moment(tx), "expires_at": expires_at}
        write.insert(tx, draft, entry_id, write.reserve(tx, 1)[0], kind="cache", **columns)
        if sources:
            staleness.begin(tx, [entry_id])
        return replaced, expires_at

    replaced, expires_at = across(rt, ref, store, create=True, include=include)
    with suppress(Unavailable):  # Postgres serves the value, and the intent stays for the sweep.
        mirror.values(rt, [entry_id, *replaced])
    return CacheEntry(str(entry_id), expires_at)


def entry(rt: Runtime, ref: ScopeRef, key: str) -> CacheEntry | None:
    """The key's entry, unless it has expired, is held, or was made from what is no longer true."""
    with reading(rt, ref) as view:
        row = view.row(
            f"""SELECT m.id::text, m.expires_at {_ENTRY.format(table="visible")}
                AND m.expires_at > %(now)s AND NOT m.stale AND NOT {_FAR_SOURCE_CHANGED}""",
            digest=_digest(key),
        )
    return None if row is None else CacheEntry(*row)


def get(rt: Runtime, ref: ScopeRef, key: str) -> Any:
    found = entry(rt, ref, key)
    if found is None:
        return None
    text = None
    if rt.cache is not None:
        with suppress(Unavailable):
            text = rt.cache.get(UUID(found.id))
    if text is None:
        with reading(rt, ref) as view:
            text = view.value(
                """SELECT text FROM content
                   WHERE scope_id = %(scope)s AND seq = (SELECT seq FROM visible WHERE id = %(id)s)""",
                id=UUID(found.id),
            )
    return None if text is None else json.loads(text)
