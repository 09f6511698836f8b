"""A scope's application cache."""

from datetime import timedelta
from typing import Any

from ebbtide.client.session import Session
from ebbtide.core.memories import cache
from ebbtide.core.scopes import ScopeRef
from ebbtide.domain.checks import CacheValue, Ids, PositiveDuration, Text, checked
from ebbtide.domain.records import CacheEntry, Refs


class Cache:
    """Values made from memories. An entry misses once a source is retracted, closed or suppressed."""

    def __init__(self, session: Session, ref: ScopeRef, include: tuple[str, ...] = ()) -> None:
        self._session, self._ref, self._include = session, ref, include

    def set(
        self, key: str, value: Any, *, sources: Refs | None = None, ttl: timedelta | None = None
    ) -> CacheEntry:
        """Store a JSON value. Name the entry in `sources=` of whatever you make from it."""
        return cache.put(
            self._session.runtime(),
            self._ref,
            checked("key", Text, key),
            checked("value", CacheValue, value),
            checked("sources", Ids, sources),
            None if ttl is None else checked("ttl", PositiveDuration, ttl),
            self._include,
        )

    def get(self, key: str) -> Any:
        """The value, or None on a miss."""
        return cache.get(self._session.runtime(), self._ref, checked("key", Text, key))

    def entry(self, key: str) -> CacheEntry | None:
        """The entry behind `get`, to name as a source."""
        return cache.entry(self._session.runtime(), self._ref, checked("key", Text, key))
