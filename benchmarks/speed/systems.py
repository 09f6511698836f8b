"""Ebbtide and its peers behind the same three verbs, with the same embedder on one thread."""

import os
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import ebbtide
from ebbtide.stores.embedder import Embedder

K = 5
BATCH = 500
DIMENSIONS = 384


class Ebbtide:
    name = "Ebbtide"

    def __init__(self, client: ebbtide.Client) -> None:
        self.client = client

    def load(self, texts: dict[str, list[str]]) -> None:
        for scope, some in texts.items():
            self.enqueue(scope, some)
        for scope in texts:
            self.client.scope(scope).settle()

    def enqueue(self, scope: str, texts: list[str]) -> None:
        """As episodes in sessions of fifty, so that recall has neighbouring turns to weigh."""
        run = uuid4().hex[:6]
        rows = [
            {"text": text, "kind": "episodic", "session": f"{run}-{at // 50}"}
            for at, text in enumerate(texts)
        ]
        for start in range(0, len(rows), BATCH):
            self.client.scope(scope).remember_many(rows[start : start + BATCH])

    def write(self, scope: str, text: str) -> None:
        self.client.scope(scope).remember(text, kind="episodic", session="live")

    def search(self, scope: str, query: str) -> int:
        hits = self.client.scope(scope).recall(query, k=K)
        assert not hits.unavailable
        return len(hits)


class LangGraph:
    name = "LangGraph"

    def __init__(self, url: str, embedder: Embedder) -> None:
        import psycopg
        from langgraph.store.postgres import PostgresStore
        from psycopg.rows import dict_row

        self._known: dict[str, list[float]] = {}
        self._embedder = embedder
        self._connection = psycopg.connect(url, autocommit=True, prepare_threshold=0, row_factory=dict_row)
        index = {"dims": DIMENSIONS, "embed": self._embed, "fields": ["text"]}
        self._store = PostgresStore(self._connection, index=index)
        self._store.setup()

    def _embed(self, texts: list[str]) -> list[list[float]]:
        return (
            [self._known[text] for text in texts]
            if self._known
            else self._embedder.embed(texts).astype(float).tolist()
        )

    def load(self, texts: dict[str, list[str]]) -> None:
        from langgraph.store.base import PutOp

        for scope, some in texts.items():
            for start in range(0, len(some), BATCH):
                self._store.batch(
                    [PutOp((scope,), uuid4().hex, {"text": text}) for text in some[start : start + BATCH]]
                )

    def fill(self, batches) -> None:
        """Untimed: load (scope, {text: vector}) batches, and build the same vector index once at the end."""
        definition = self._connection.execute(
            "SELECT pg_get_indexdef('store_vectors_embedding_idx'::regclass) AS text"
        ).fetchone()["text"]
        self._connection.execute("DROP INDEX store_vectors_embedding_idx")
        for scope, self._known in batches:
            self.load({scope: list(self._known)})
        self._known = {}
        self._connection.execute("SET maintenance_work_mem = '1GB'")
        self._connection.execute(definition)
        self.tidy()

    def tidy(self) -> None:
        self._connection.execute("VACUUM ANALYZE")

    def write(self, scope: str, text: str) -> None:
        self._store.put((scope,), uuid4().hex, {"text": text})

    def search(self, scope: str, query: str) -> int:
        return len(self._store.search((scope,), query=query, limit=K))


class Mem0:
    name = "mem0"

    def __init__(self, folder: Path, embedder: Embedder) -> None:
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
        from mem0 import Memory

        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        store = {"path": str(folder / "qdrant"), "embedding_model_dims": DIMENSIONS, "on_disk": True}
        self._memory = Memory.from_config(
            {
                "llm": unused,
                "embedder": unused,
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self._memory.embedding_model = SimpleNamespace(
            embed=lambda text, _=None: embedder.embed([text])[0].astype(float).tolist()
        )

    def load(self, texts: dict[str, list[str]]) -> None:
        for scope, some in texts.items():
            for start in range(0, len(some), BATCH):
                messages = [{"role": "user", "content": text} for text in some[start : start + BATCH]]
                self._memory.add(messages, user_id=scope, infer=False)

    def write(self, scope: str, text: str) -> None:
        self._memory.add(text, user_id=scope, infer=False)

    def search(self, scope: str, query: str) -> int:
        return len(self._memory.search(query, top_k=K, filters={"user_id": scope}, threshold=0.0)["results"])
