"""Embedding memories into every vector space in use, and passing the vectors on to Qdrant."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from ebbtide.core import failures
from ebbtide.core.extension_calls import on_a_thread
from ebbtide.core.index import keywords, mirror, spaces
from ebbtide.core.index.rules import searchable
from ebbtide.core.runtime import Runtime, Space
from ebbtide.core.scopes import lock_all
from ebbtide.errors import ConfigurationError, RefusedItem


def index(rt: Runtime, ids: Sequence[UUID]) -> None:
    embed_everywhere(rt, ids)
    publish(rt, ids)


def embed_everywhere(rt: Runtime, ids: Sequence[UUID]) -> None:
    with rt.db.connect() as sql:
        active, *building = spaces.in_use(sql)
    embed(rt, active, ids)
    for space in building:
        # A model that is not in service yet must not hold up writes. The reindex makes up for it.
        with suppress(*failures.OF_A_STORE, ConfigurationError):
            embed(rt, space, ids)


def publish(rt: Runtime, ids: Sequence[UUID]) -> None:
    keywords.reassess(rt, _active(rt), ids)
    mirror.everywhere(rt, ids)


@contextmanager
def embedding_ahead(rt: Runtime, ids: Sequence[UUID]) -> Iterator[None]:
    """Keep the model busy with later memories while the block waits for the stores.

    Their vectors are stored after the block, which may take a vector to mean that its turn is indexed.
    """
    if not ids:
        yield
        return
    space = _active(rt)
    ahead = on_a_thread(lambda: _missing_vectors(rt, space, ids))
    try:
        yield
    finally:
        with suppress(Exception):  # It comes again in those memories' own batch, and is counted there.
            _store(rt, space, *ahead.result())


def embed_those_taken(rt: Runtime, space: Space, ids: Sequence[UUID]) -> None:
    """Leave out what the embedder refuses. The switch to this space queues it, and the queue sets it aside."""
    try:
        embed(rt, space, ids)
    except RefusedItem:
        if len(ids) > 1:
            embed_those_taken(rt, space, ids[: len(ids) // 2])
            embed_those_taken(rt, space, ids[len(ids) // 2 :])


def embed(rt: Runtime, space: Space, ids: Sequence[UUID]) -> int:
    """Store a vector for each of the memories that lacks one in this space."""
    return _store(rt, space, *_missing_vectors(rt, space, ids))


def _active(rt: Runtime) -> Space:
    with rt.db.connect() as sql:
        return spaces.in_use(sql)[0]


def _missing_vectors(rt: Runtime, space: Space, ids: Sequence[UUID]) -> tuple[list[Any], list[bytes]]:
    with rt.db.connect() as sql:
        rows = sql.rows(
            """SELECT m.id, m.scope_id, c.text, c.speaker, c.attribute FROM visible m, LATERAL (
                   SELECT * FROM content WHERE scope_id = m.scope_id AND seq = m.seq OFFSET 0) c
               WHERE m.id = ANY(%(ids)s) AND m.kind <> 'cache' AND NOT EXISTS (
                   SELECT FROM embedding
                   WHERE scope_id = m.scope_id AND seq = m.seq AND space_id = %(space)s OFFSET 0)""",
            ids=list(ids),
            space=space.id,
        )
    texts = [space.passage_prefix + searchable.for_embedding(*row[2:]) for row in rows]
    return rows, [vector.tobytes() for vector in rt.embedder(space).embed(texts)] if texts else []


def _store(rt: Runtime, space: Space, rows: list[Any], vectors: list[bytes]) -> int:
    if not rows:
        return 0
    with rt.db.transaction() as sql:
        # Under the scopes' locks, so that no vector is stored after its text is erased.
        lock_all(sql, {row.scope_id for row in rows})
        # Retiring the space waits for this lock, so no vector arrives after its others were deleted.
        if not sql.value("SELECT state <> 'retired' FROM space WHERE id = %(id)s FOR SHARE", id=space.id):
            return 0
        sql.execute(
            """INSERT INTO embedding (scope_id, seq, space_id, vector)
               SELECT m.scope_id, m.seq, %(space)s, v.vector
               FROM unnest(%(ids)s::uuid[], %(vectors)s::bytea[]) v (id, vector), LATERAL (
                   SELECT scope_id, seq FROM memory WHERE id = v.id AND erased_at IS NULL OFFSET 0) m
               ON CONFLICT DO NOTHING""",
            ids=[row.id for row in rows],
            vectors=vectors,
            space=space.id,
        )
    return len(rows)
