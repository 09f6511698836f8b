"""Filling an installation with copies of scopes that were really written to another.

A copy has its model's rows in every table that the catalog shows to belong to a scope or a memory, with ids
of its own, and with its keywords hashed again under its own salt. Its points go into the vector service's
shard by the operation that the service itself applies, while the service is stopped.

What differs from real writes: copies share their model's texts, vectors and times; the tables have no dead
rows; the keyword indexes are built at the end, and so are packed; and there is no audit trail or history in
Temporal.
"""

import multiprocessing
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID, uuid4

import numpy as np
import psycopg
import qdrant_edge as edge

from benchmarks.speed.installation import Installation
from ebbtide import connection
from ebbtide.core.index import keywords, spaces
from ebbtide.core.runtime import Runtime
from ebbtide.domain.terms import analyse
from ebbtide.local.vector_service.collection import Collection
from ebbtide.stores import vectors

_TABLES = """
SELECT c.relname::text, array_agg(a.attname::text ORDER BY a.attnum)
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relnamespace = 'ebbtide'::regnamespace AND c.relkind IN ('r', 'p') AND NOT c.relispartition
  AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '' AND a.attidentity = ''
GROUP BY 1
"""
_KEYWORD_INDEXES = """
SELECT indexname, replace(indexdef, ' ON ONLY ', ' ON ') FROM pg_indexes
WHERE schemaname = 'ebbtide' AND tablename = 'keyword' AND indexdef LIKE '%USING gin%'
"""
# In COPY's text: an id, or an array's element that is long enough to be a keyword's hash.
_OWN = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=[{,])-?\d{10,}(?=[,}]))")


@dataclass
class _Model:
    id: UUID
    # By "table (columns)", its rows as text, split so that every second piece is an id or a hash.
    rows: dict[str, list[str]]
    words: list[str]
    # Each memory's id, shelf and vector.
    points: list[tuple[UUID, int, list[float]]]


def fill(target: Installation, seed: Installation, models: dict[str, str]) -> None:
    """`models` gives, for each new scope's name, the scope of the seed that it copies."""
    with seed.sql() as sql:
        read = {name: _read(sql, name) for name in set(models.values())}
    copies = [(name, uuid4(), read[model]) for name, model in models.items()]
    target.remove()
    target.stack.up(["postgres", "qdrant"])
    migrate(target)
    with _runtime(target) as rt, rt.db.connect() as sql:
        collection = spaces.in_use(sql)[0].collection
        rt.vectors.ensure(collection, len(copies[0][2].points[0][2]))
    target.stack.down()
    target.stack.up(["postgres"])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as beside:
        points = beside.submit(_write_points, target.path / "qdrant" / "collections" / collection, copies)
        _write_rows(target, copies)
        points.result()


def migrate(installation: Installation) -> None:
    with _runtime(installation) as rt:
        spaces.install(rt)


def _runtime(installation: Installation) -> closing[Runtime]:
    return closing(Runtime(connection.resolve(home=installation.path)))


def _read(sql: psycopg.Connection, name: str) -> _Model:
    [scope_id] = sql.execute("SELECT scope_id FROM scope_name WHERE name = %s", [name]).fetchone()
    rows = {}
    for table, columns in sql.execute(_TABLES).fetchall():
        if table == "scope" or "scope_id" in columns:
            belongs = f"{'id' if table == 'scope' else 'scope_id'} = %s"
        elif "memory_id" in columns:
            belongs = "memory_id IN (SELECT id FROM memory WHERE scope_id = %s)"
        else:
            continue
        listed, order = ", ".join(f'"{each}"' for each in columns), "ORDER BY seq" * ("seq" in columns)
        query = f"COPY (SELECT {listed} FROM {table} WHERE {belongs} {order}) TO STDOUT"
        with sql.cursor().copy(query, [scope_id]) as copy:
            if (text := b"".join(copy).decode()) and table != "scope_name":
                rows[f"{table} ({listed})"] = _OWN.split(text)
    memories = sql.execute(
        """SELECT m.id, m.shelf, e.vector, c.text FROM memory m
           JOIN embedding e USING (scope_id, seq) JOIN content c USING (scope_id, seq)
           WHERE scope_id = %s ORDER BY seq""",
        [scope_id],
    ).fetchall()
    words = list({word for *_, text in memories for word in analyse(text).terms})
    points = [
        (id_, shelf, np.frombuffer(vector, np.int8).astype(float).tolist())
        for id_, shelf, vector, _ in memories
    ]
    return _Model(scope_id, rows, words, points)


def _id_in(scope_id: UUID, memory_id: UUID) -> str:
    return str(UUID(int=scope_id.int ^ memory_id.int, version=4))


def _write_rows(target: Installation, copies: list[tuple[str, UUID, _Model]]) -> None:
    with target.sql() as sql:
        sql.execute("SET synchronous_commit = off")
        sql.execute("SET session_replication_role = replica")  # What a trigger wrote is among the rows.
        with _keywords_indexed_after(sql):
            for name, scope_id, model in copies:
                hashes = (map(str, keywords.hashed(each, model.words)) for each in (model.id, scope_id))
                own = dict(zip(*hashes, strict=True)) | {str(model.id): str(scope_id)}
                own |= {str(each): _id_in(scope_id, each) for each, *_ in model.points}
                sql.execute("INSERT INTO scope_name (name, scope_id) VALUES (%s, %s)", [name, scope_id])
                for table, pieces in model.rows.items():
                    made = pieces.copy()
                    made[1::2] = [
                        own[each] for each in pieces[1::2]
                    ]  # It fails on one that it does not know.
                    with sql.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                        copy.write("".join(made))
        sql.execute("VACUUM ANALYZE")
        sql.execute("CHECKPOINT")


@contextmanager
def _keywords_indexed_after(sql: psycopg.Connection) -> Iterator[None]:
    indexes = dict(sql.execute(_KEYWORD_INDEXES).fetchall())
    for name in indexes:
        sql.execute(f"DROP INDEX {name}")
    yield
    sql.execute("SET maintenance_work_mem = '512MB'")
    for definition in indexes.values():
        sql.execute(definition)


def _write_points(folder: Path, copies: list[tuple[str, UUID, _Model]]) -> None:
    engine = Collection.load(folder).shard.engine
    for _, scope_id, model in copies:
        shelves = {shelf for _, shelf, _ in model.points}
        payloads = {
            each: vectors._struct(vectors.Point(scope_id, scope_id, each, [])).payload for each in shelves
        }
        points = [
            edge.Point(_id_in(scope_id, id_), vector, payloads[shelf]) for id_, shelf, vector in model.points
        ]
        engine.update(edge.UpdateOperation.upsert_points(points))
    engine.flush()
    engine.close()
