"""LangGraph's store and mem0, with Ebbtide's embedder, each in a database of its own.

LangGraph's `PostgresStore` runs three ways. Its default is an HNSW index over all scopes, which it filters
afterwards, and so it may return fewer hits than it was asked for. "iterative" is the same index with pgvector's
`hnsw.iterative_scan`, and "flat" has no index and searches the scope exactly.

mem0 runs on its pgvector store, at that store's defaults, with `infer=False` and telemetry off. Its search is
the hybrid one: vectors, Postgres's full-text search over spaCy's lemmas, and entities.

Both are filled by COPY, with the rows that their writes make, and their HNSW indexes are built at the end.
mem0's history file, which no search reads, stays empty. Where a store has more scopes than the seed, a text
comes again in other scopes. Each repeat has a little noise in its vector, because pgvector files equal vectors
as one node, which would shrink the graph.
"""

import asyncio
import hashlib
import json
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
from uuid import uuid4

import numpy as np
import psycopg
import rattler
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row
from rattler.package_streaming import download_and_extract

from benchmarks.speed.pgvector import Server
from benchmarks.speed.systems import K, System
from ebbtide.stores.embedder import Embedder

DIMENSIONS = 384
VARIANTS = ("default", "iterative", "flat")
_SPACY_MODEL = "spacy-model-en_core_web_sm 3.8.*"

# A scope, a text and its vector.
Row = tuple[str, str, np.ndarray]


def floats(embedder: Embedder, texts: list[str]) -> list[list[float]]:
    return embedder.embed(texts).astype(float).tolist()


class LangGraph(System):
    def __init__(self, server: Server, store: str, variant: str, embedder: Embedder) -> None:
        from langgraph.store.postgres import PostgresStore

        self.name = f"LangGraph {variant}"
        options = "-c hnsw.iterative_scan=relaxed_order" if variant == "iterative" else None
        self.url = make_conninfo(server.url(f"{store}_{variant}"), options=options)
        self.index = {"dims": DIMENSIONS, "fields": ["text"]}
        if variant == "flat":
            self.index["ann_index_config"] = {"kind": "flat"}
        # As `PostgresStore.from_conn_string` connects.
        self._sql = psycopg.connect(self.url, autocommit=True, prepare_threshold=0, row_factory=dict_row)
        self._store = PostgresStore(
            self._sql, index=self.index | {"embed": lambda some: floats(embedder, some)}
        )

    @classmethod
    def fill(cls, server: Server, store: str, rows: list[Row], embedder: Embedder) -> None:
        first, keys = f"{store}_default", [uuid4().hex for _ in rows]
        server.create(first)
        graph = cls(server, store, "default", embedder)
        graph._store.setup()
        graph.close()
        with server.sql(first) as sql, _indexed_after(sql, "store_vectors_embedding_idx"):
            items = ((scope, key, {"text": text}) for (scope, text, _), key in zip(rows, keys, strict=True))
            _copy(sql, "store (prefix, key, value)", ["text", "text", "jsonb"], items)
            vectors = (
                (scope, key, "text", _binary(vector))
                for (scope, _, vector), key in zip(rows, keys, strict=True)
            )
            _copy(
                sql, "store_vectors (prefix, key, field_name, embedding)", [*["text"] * 3, "bytea"], vectors
            )
        for variant in VARIANTS[1:]:
            server.create(f"{store}_{variant}", template=first)
        with server.sql(f"{store}_flat") as sql:
            sql.execute("DROP INDEX store_vectors_embedding_idx")

    def write(self, scope: str, text: str) -> None:
        self._store.put((scope,), uuid4().hex, {"text": text})

    def observe(self, scope: str, messages: list[dict[str, str]]) -> None:
        from langgraph.store.base import PutOp

        self._store.batch([PutOp((scope,), uuid4().hex, {"text": each["content"]}) for each in messages])

    def search(self, scope: str, query: str) -> int:
        return len(self._store.search((scope,), query=query, limit=K))

    def close(self) -> None:
        self._sql.close()


class Mem0(System):
    name = "mem0"

    def __init__(self, server: Server, store: str, embedder: Embedder, folder: Path, downloads: Path) -> None:
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
        _add_spacy_model(downloads)
        from mem0 import Memory
        from mem0.utils import spacy_models

        if spacy_models.get_nlp_full() is None or spacy_models.get_nlp_lemma() is None:
            raise SystemExit("mem0 cannot load spaCy's model, so its search would not be the hybrid one.")
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        vectors = {"connection_string": server.url(f"{store}_mem0"), "embedding_model_dims": DIMENSIONS}
        self._memory = Memory.from_config(
            {
                "llm": unused,
                "embedder": unused,
                "vector_store": {"provider": "pgvector", "config": vectors},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self._memory.embedding_model = SimpleNamespace(
            embed=lambda text, _=None: floats(embedder, [text])[0],
            embed_batch=lambda texts, _=None: floats(embedder, texts),
        )

    def fill(self, sql: psycopg.Connection, rows: list[Row], lemmas: dict[str, str]) -> None:
        self._memory.vector_store.create_col()
        now = datetime.now(UTC).isoformat()

        def payload(scope: str, text: str) -> dict[str, str]:
            said = {
                "data": text,
                "hash": hashlib.md5(text.encode()).hexdigest(),
                "text_lemmatized": lemmas[text],
            }
            return said | {"user_id": scope, "role": "user", "created_at": now, "updated_at": now}

        with _indexed_after(sql, "mem0_hnsw_idx"):
            made = ((uuid4(), _binary(vector), payload(scope, text)) for scope, text, vector in rows)
            _copy(sql, "mem0 (id, vector, payload)", ["uuid", "bytea", "jsonb"], made)

    @staticmethod
    def lemmas(texts: list[str], kept: Path) -> dict[str, str]:
        """By mem0's own function, over texts that spaCy has parsed in batches."""
        from mem0.utils import lemmatization, spacy_models

        if not kept.exists():
            lower = [text.lower() for text in texts]
            parsed = dict(zip(lower, spacy_models.get_nlp_lemma().pipe(lower), strict=True))
            with mock.patch.object(spacy_models, "get_nlp_lemma", lambda: parsed.__getitem__):
                kept.write_text(json.dumps({text: lemmatization.lemmatize_for_bm25(text) for text in texts}))
        return json.loads(kept.read_text())

    def write(self, scope: str, text: str) -> None:
        self._memory.add(text, user_id=scope, infer=False)

    def observe(self, scope: str, messages: list[dict[str, str]]) -> None:
        self._memory.add(messages, user_id=scope, infer=False)

    def search(self, scope: str, query: str) -> int:
        return len(self._memory.search(query, top_k=K, filters={"user_id": scope}, threshold=0.0)["results"])

    def close(self) -> None:
        self._memory.vector_store.connection_pool.close()


def _add_spacy_model(downloads: Path) -> None:
    """The model is not on PyPI. conda-forge has it, as plain Python."""
    folder = downloads / "spacy-model"

    async def fetch() -> None:
        found = await rattler.solve(
            ["conda-forge"], [_SPACY_MODEL], virtual_packages=rattler.VirtualPackage.detect()
        )
        [model] = [each for each in found if each.name.normalized.startswith("spacy-model")]
        await download_and_extract(rattler.Client(), model.url, folder.with_suffix(".part"), model.sha256)
        folder.with_suffix(".part").rename(folder)

    if not folder.exists():
        asyncio.run(fetch())
    sys.path.append(str(folder / "site-packages"))


def _binary(vector: np.ndarray) -> bytes:
    """As pgvector receives one."""
    return struct.pack(">HH", len(vector), 0) + vector.astype(">f4").tobytes()


def _copy(sql: psycopg.Connection, target: str, types: list[str], rows: Iterable[tuple]) -> None:
    with sql.cursor().copy(f"COPY {target} FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row(row)


@contextmanager
def _indexed_after(sql: psycopg.Connection, index: str) -> Iterator[None]:
    [definition] = sql.execute("SELECT pg_get_indexdef(%s::regclass)", [index]).fetchone()
    sql.execute(f"DROP INDEX {index}")
    yield
    sql.execute("SET maintenance_work_mem = '1GB'")
    sql.execute(definition)
    sql.execute("VACUUM ANALYZE")
