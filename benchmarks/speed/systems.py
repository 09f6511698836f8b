"""Ebbtide, and the embedder alone, behind the verbs that every measure uses. The peers are in peers.py."""

from collections.abc import Iterable
from uuid import uuid4

import ebbtide
from ebbtide.stores.embedder import Embedder

K = 5
BATCH = 500


class System:
    """`search` gives the number of hits. `settle` returns once the writes so far need no more work."""

    name: str

    def search(self, scope: str, query: str) -> int | None:
        raise NotImplementedError

    def write(self, scope: str, text: str) -> None:
        raise NotImplementedError

    def observe(self, scope: str, messages: list[dict[str, str]]) -> None:
        raise NotImplementedError

    def settle(self, scopes: Iterable[str]) -> None:
        pass


class Embedding(System):
    """It stores nothing."""

    name = "embedding alone"

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def search(self, scope: str, query: str) -> None:
        self._embedder.embed([query])

    def write(self, scope: str, text: str) -> None:
        pass

    def observe(self, scope: str, messages: list[dict[str, str]]) -> None:
        pass


class Ebbtide(System):
    def __init__(self, client: ebbtide.Client, name: str = "Ebbtide", include: Iterable[str] = ()) -> None:
        self.client, self.name, self._include = client, name, list(include) or None

    def load(self, texts: dict[str, list[str]]) -> None:
        for scope, some in texts.items():
            self.enqueue(scope, some)
        self.settle(texts)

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

    def observe(self, scope: str, messages: list[dict[str, str]]) -> None:
        self.client.scope(scope).observe(messages, session="live")

    def search(self, scope: str, query: str) -> int:
        return counted(self.client.scope(scope, include=self._include).recall(query, k=K))

    def settle(self, scopes: Iterable[str]) -> None:
        for scope in scopes:
            self.client.scope(scope).settle()


def counted(hits: ebbtide.Hits) -> int:
    if hits.unavailable:
        raise RuntimeError(f"A recall went without {', '.join(hits.unavailable)}, so its time means nothing.")
    return len(hits)
