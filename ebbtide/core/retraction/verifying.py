"""Asking every store again whether it still has what was erased."""

import time
from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from ebbtide.core.index import mirror, spaces
from ebbtide.core.memories import tombstones
from ebbtide.core.retraction import eviction
from ebbtide.core.retraction.progress import HoldRow, SagaRow
from ebbtide.core.runtime import Runtime
from ebbtide.errors import EbbtideError, NotFound, Unavailable

_INTENT_POLLS = 50
_INTENT_POLL_S = 0.1


class StillPresent(EbbtideError):
    """A store keeps something that it was told twice to evict."""

    code = "still-present"


def verify_page(rt: Runtime, saga: SagaRow, page: Sequence[HoldRow]) -> None:
    """Return once no store has any of the page's erased memories, repairing what it finds."""
    erased = [hold for hold in page if hold.fate != "kept"]
    kept = [hold for hold in page if hold.fate == "kept"]
    if erased:
        _await_writes_in_flight(rt, erased)
        _check_postgres(rt, saga, erased)
    for store in eviction.stores_of(saga):
        if erased and _found(rt, saga, store, erased):
            eviction.evict(rt, saga, store, erased)
            if left := _found(rt, saga, store, erased):
                raise StillPresent(f"{store} still has {left} of the erased items after another eviction.")
        if kept:
            eviction.restore(rt, saga, store, kept)


def _await_writes_in_flight(rt: Runtime, erased: Sequence[HoldRow]) -> None:
    for _ in range(_INTENT_POLLS):
        with rt.db.connect() as sql:
            if not sql.value(
                "SELECT true FROM intent WHERE expires_at > now() AND memory_ids && %(ids)s LIMIT 1",
                ids=[hold.id for hold in erased],
            ):
                return
        time.sleep(_INTENT_POLL_S)
    raise Unavailable("A writer", "Its write to the index or cache is still in flight.")


def _check_postgres(rt: Runtime, saga: SagaRow, erased: Sequence[HoldRow]) -> None:
    with rt.db.connect() as sql:
        for table in tombstones.CONTENT_TABLES:
            if left := sql.value(
                f"""SELECT count(*) FROM {table} WHERE scope_id = %(scope)s
                    AND seq = ANY(ARRAY(SELECT seq FROM memory WHERE id = ANY(%(ids)s)))""",
                scope=saga.scope_id,
                ids=[hold.id for hold in erased],
            ):
                raise StillPresent(f"Postgres still has {left} erased rows in {table}.")


def _found(rt: Runtime, saga: SagaRow, store: str, erased: Sequence[HoldRow]) -> int:
    if store in saga.sinks:
        return eviction.left_in_sink(rt, saga, store, erased)
    ids = [hold.id for hold in erased if hold.cache_entry == (store == "cache")]
    if not ids:
        return 0
    if store == "cache":
        return _cached(rt, ids)
    with rt.db.connect() as sql:
        in_use = spaces.in_use(sql)
    spaces.drop_retired(rt)
    found = 0
    for space in in_use:
        with suppress(NotFound):
            found += len(rt.vectors.shelves(space.collection, ids))
    return found


def _cached(rt: Runtime, ids: list[UUID]) -> int:
    if rt.cache is not None:
        return rt.cache.count(ids)
    if mirror.lacks_the_cache(rt):
        with rt.db.connect() as sql:
            # Valkey drops a value itself when it expires, so a cache that is no longer used blocks nothing for ever.
            if sql.value(
                "SELECT true FROM memory WHERE id = ANY(%(ids)s) AND expires_at > now() LIMIT 1", ids=ids
            ):
                raise Unavailable("Valkey", "Clients use one. Give this worker their EBBTIDE_CACHE_URL.")
    return 0
