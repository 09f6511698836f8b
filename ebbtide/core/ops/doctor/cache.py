"""Valkey: all that Ebbtide asks of it, on keys that are deleted again."""

from datetime import timedelta
from functools import partial
from uuid import uuid4

from ebbtide.core.index import mirror
from ebbtide.core.ops.doctor.findings import Examination, Verdict, failure, ok, skipped
from ebbtide.core.runtime import Runtime

# Enough to fall in several slots of a cluster.
_KEYS = 8


def examine(exam: Examination, rt: Runtime) -> None:
    exam.run("cache", "operations", partial(_operations, rt, exam.passed("postgres schema")))


def _operations(rt: Runtime, has_schema: bool) -> Verdict:
    if (cache := rt.cache) is None:
        if has_schema and mirror.lacks_the_cache(rt):
            return failure(
                "A cache server has been used, and this process could not erase from it.",
                "Set EBBTIDE_CACHE_URL as the other processes have it.",
            )
        return skipped("None is set, so Postgres serves cached values.")
    ids = [uuid4() for _ in range(_KEYS)]
    for each in ids:
        cache.put(each, "doctor", timedelta(minutes=1))
    found = cache.get(ids[0]), cache.count(ids)
    cache.delete(ids)
    if (*found, cache.count(ids)) != ("doctor", _KEYS, 0):
        return failure(
            "A read did not show the write before it.", "EBBTIDE_CACHE_URL must reach the primary."
        )
    return ok(f"{cache.version() or 'It'} writes, reads and deletes several keys at once.")
