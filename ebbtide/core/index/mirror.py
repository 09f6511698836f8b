"""Bringing Qdrant and the cache in line with Postgres. Indexing, eviction and compensation are all this."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID, uuid4

import numpy as np

from ebbtide.core.index import spaces
from ebbtide.core.runtime import Runtime, Space
from ebbtide.errors import NotFound, Unavailable
from ebbtide.stores.vector_point import Point

# Longer than any store's request timeout: after this, a dead writer's request cannot still land.
INTENT_S = 30
MAX_ROUNDS = 8

_POINTS = """
SELECT m.id, m.scope_id, m.shelf, e.vector FROM mirrored m, LATERAL (
    SELECT vector FROM embedding WHERE scope_id = m.scope_id AND seq = m.seq AND space_id = %(space)s OFFSET 0) e
WHERE m.id = ANY(%(ids)s)
"""
_VALUES = """
SELECT m.id, m.expires_at, c.text FROM mirrored m, LATERAL (
    SELECT text FROM content WHERE scope_id = m.scope_id AND seq = m.seq OFFSET 0) c
WHERE m.id = ANY(%(ids)s) AND m.kind = 'cache'
"""


@contextmanager
def intent(rt: Runtime, ids: Sequence[UUID]) -> Iterator[list[UUID]]:
    """Announce a write to another store, before reading what to write. Only the ids given back may be written.

    Either that read sees a retraction's hold, or the retraction's verify sees this intent and waits.
    After an error the write may yet land, so the intent stays for the sweep.
    """
    intent_id = uuid4()
    with rt.db.connect() as sql:
        announced = sql.value(
            """INSERT INTO intent (id, memory_ids, expires_at)
               SELECT %(id)s, array_agg(id), now() + make_interval(secs => %(seconds)s)
               FROM mirrored WHERE id = ANY(%(ids)s) HAVING count(*) > 0 RETURNING memory_ids""",
            id=intent_id,
            ids=list(ids),
            seconds=INTENT_S,
        )
    yield announced or []
    if announced:
        with rt.db.connect() as sql:
            sql.execute("DELETE FROM intent WHERE id = %(id)s", id=intent_id)


def vectors(rt: Runtime, ids: Sequence[UUID], *, only: Space | None = None) -> None:
    """Make Qdrant hold exactly what Postgres says of these memories."""
    with rt.db.connect() as sql:
        in_use = spaces.in_use(sql)
    for space in in_use:
        if only in (None, space):
            _converge(rt, ids, _POINTS, _point_writer(rt, space), space=space.id)


def values(rt: Runtime, ids: Sequence[UUID]) -> None:
    """Make the cache hold exactly what Postgres says of these entries."""
    if (cache := rt.cache) is None:
        return

    def apply(wanted: list[Any], unwanted: list[UUID]) -> None:
        if wanted:
            with rt.db.connect() as sql:
                sql.execute("UPDATE installation SET cache_used = true WHERE NOT cache_used")
        for row in wanted:
            cache.put(row.id, row.text, row.expires_at - rt.clock())
        if unwanted:
            cache.delete(unwanted)

    _converge(rt, ids, _VALUES, apply)


def lacks_the_cache(rt: Runtime) -> bool:
    """Whether others have put values in a cache server that this process is not told of."""
    if rt.cache is not None:
        return False
    with rt.db.connect() as sql:
        return bool(sql.value("SELECT cache_used FROM installation"))


def everywhere(rt: Runtime, ids: Sequence[UUID]) -> None:
    """Both of the above, each for the ids that are its business."""
    with rt.db.connect() as sql:
        entries = set(
            sql.column("SELECT id FROM memory WHERE id = ANY(%(ids)s) AND kind = 'cache'", ids=list(ids))
        )
    vectors(rt, [each for each in ids if each not in entries])
    values(rt, list(entries))


def _point_writer(rt: Runtime, space: Space) -> Callable[[list[Any], list[UUID]], None]:
    def apply(wanted: list[Any], unwanted: list[UUID]) -> None:
        points = [
            Point(row.id, row.scope_id, row.shelf, np.frombuffer(row.vector, np.int8).tolist())
            for row in wanted
        ]
        if points:
            try:
                rt.vectors.upsert(space.collection, points)
            except NotFound:
                rt.vectors.ensure(space.collection, len(points[0].vector))
                # Asked after the collection is made: a reindex that retires it later also drops it later.
                if spaces.if_in_use(rt, space.id) is None:
                    rt.vectors.drop(space.collection)
                    return
                rt.vectors.upsert(space.collection, points)
        if unwanted:
            with suppress(NotFound):
                rt.vectors.delete(space.collection, unwanted)

    return apply


def _converge(
    rt: Runtime,
    ids: Sequence[UUID],
    query: str,
    apply: Callable[[list[Any], list[UUID]], None],
    **params: Any,
) -> None:
    """Write, then read Postgres again: whoever writes last has also seen the latest state."""

    def read(some: Sequence[UUID]) -> dict[UUID, Any]:
        with rt.db.connect() as sql:
            return {row.id: row for row in sql.rows(query, ids=list(some), **params)}

    for _ in range(MAX_ROUNDS):
        if not ids:
            return
        with intent(rt, ids) as announced:
            written = read(announced) if announced else {}
            apply(list(written.values()), [each for each in ids if each not in written])
            current = read(ids)
            ids = [each for each in ids if current.get(each) != written.get(each)]
            if gone := [each for each in ids if each not in current]:
                apply([], gone)
    raise Unavailable("Postgres", "Memories changed faster than the index could follow.")
