"""The files of the vector index and the cache."""

from ebbtide.core.index import mirror
from ebbtide.core.runtime import Runtime
from ebbtide.domain.receipt import Outcome

_QDRANT = {
    True: Outcome(True, "its collections were copied without the deleted points"),
    False: Outcome(False, "a Qdrant server keeps deleted points in its files until it merges their segments"),
}
_NO_CACHE = Outcome(True, "no cache server is configured")
_UNKNOWN_CACHE = Outcome(False, "a cache server has been used, and this scrub had no EBBTIDE_CACHE_URL")
_CACHE = {
    False: Outcome(True, "it keeps nothing on disk"),
    True: Outcome(False, "Valkey writes to disk, and its snapshots and append-only file are out of reach"),
    None: Outcome(False, "Valkey would not say whether it writes to disk: allow INFO and CONFIG GET"),
}
_PAGE = 1_000


def scrub(rt: Runtime) -> dict[str, Outcome]:
    _evict_queued(rt)
    return {"qdrant": _QDRANT[rt.vectors.scrub()], "cache": _cache(rt)}


def _cache(rt: Runtime) -> Outcome:
    if rt.cache is not None:
        return _CACHE[rt.cache.persists()]
    return _UNKNOWN_CACHE if mirror.lacks_the_cache(rt) else _NO_CACHE


def _evict_queued(rt: Runtime) -> None:
    """An eviction that waits in the outbox would come after the copy, with no residue left to show it."""
    after = 0
    while True:
        with rt.db.connect() as sql:
            page = sql.rows(
                f"""SELECT id, memory_id FROM outbox o WHERE id > %(after)s AND task = 'index'
                      AND (SELECT erased_at IS NOT NULL FROM memory WHERE id = o.memory_id)
                    ORDER BY id LIMIT {_PAGE}""",
                after=after,
            )
        if not page:
            return
        mirror.everywhere(rt, [row.memory_id for row in page])
        after = page[-1].id
