"""The application cache."""

from typing import Any

from pydantic import BaseModel, Field

from ebbtide.domain.checks import CacheValue
from ebbtide.domain.records import CacheEntry
from ebbtide.server.access import Caller, Verbs
from ebbtide.server.fields import Ids, InScope, InScopes, Lifetime, Text

verb = Verbs("Cache")


class CacheKey(InScope):
    key: Text


class CacheSet(CacheKey, InScopes):
    value: CacheValue
    sources: Ids | None = None
    ttl: Lifetime | None = None


class Cached(BaseModel):
    value: Any
    entry: CacheEntry | None = Field(description="Null on a miss. Name its id in `sources` of what you make.")


@verb("cache/set", "agent")
def put(body: CacheSet, caller: Caller) -> CacheEntry:
    """Store a JSON value. It misses once a source is retracted, closed or suppressed."""
    return caller.scope(body.scope, body.include).cache.set(
        body.key, body.value, sources=body.sources, ttl=body.ttl
    )


@verb("cache/get", "agent")
def get(body: CacheKey, caller: Caller) -> Cached:
    """The value and its entry. A miss is not an error."""
    cache = caller.scope(body.scope).cache
    entry, value = cache.entry(body.key), cache.get(body.key)
    # Replaced between the two reads, the value would go out under another value's lineage.
    if entry is None or entry != cache.entry(body.key):
        return Cached(value=None, entry=None)
    return Cached(value=value, entry=entry)
