"""The dense half of a search. It does without the embedder or Qdrant while either fails."""

import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ebbtide.core import failures
from ebbtide.core.recall.early import EarlyVectors
from ebbtide.core.recall.rules import candidates
from ebbtide.core.runtime import Runtime, Space
from ebbtide.errors import NotFound
from ebbtide.stores.embedder import Embedder

_PAST_THE_LIMIT = (4, 100, 1_000)
_UNRELATED = ("The tide is out.", "Who ordered soup?", "My invoice was late.", "She plays the oboe.")


class Queries:
    """A question's texts, embedded once however many scopes are searched."""

    def __init__(
        self, rt: Runtime, space: Space, texts: Sequence[str], early: EarlyVectors | None = None
    ) -> None:
        self.early = early or EarlyVectors()
        self.space = space
        self.texts = texts
        self.vectors: NDArray[np.int8] | None = None
        self.chance = 0.0
        self.failure: str | None = None
        self._rt = rt
        self._lock = threading.Lock()

    def embed(self) -> None:
        with self._lock:
            if self.vectors is None and self.failure is None:
                embedder = self._rt.embedder(self.space)
                try:
                    self.chance = _chance(embedder, self.space.query_prefix, self.space.passage_prefix)
                    prefixed = [self.space.query_prefix + text for text in self.texts]
                    self.vectors = self.early.embed(self._rt, self.space, prefixed)
                    self._rt.last_space = self.space
                except failures.OF_A_STORE as error:
                    self.failure = error.code


class Dense:
    """`fresh` has vectors that `embed_fresh` need not make again, and is given those that it makes."""

    def __init__(
        self, rt: Runtime, scope_id: UUID, queries: Queries, fresh: dict[int, bytes] | None = None
    ) -> None:
        self.unavailable: list[str] = []
        self.lacks_collection = False
        self._rt = rt
        self._scope_id = scope_id
        self.space = queries.space
        self._queries = queries
        self.fresh = {} if fresh is None else fresh

    def embed_queries(self) -> None:
        self._queries.embed()
        if self._queries.failure and not self.unavailable:
            self.unavailable.append(self._queries.failure)

    def embed_fresh(self, texts: Mapping[int, str]) -> None:
        """Embed memories, by seq, that the worker has not come to yet."""
        try:
            passages = [self.space.passage_prefix + text for text in texts.values()]
            vectors = self._queries.early.embed(self._rt, self.space, passages)
            self.fresh.update(zip(texts, (vector.tobytes() for vector in vectors), strict=True))
        except failures.OF_A_STORE as error:
            self.unavailable.append(error.code)

    @property
    def can_compare(self) -> bool:
        return self._queries.vectors is not None

    def query_vectors(self) -> NDArray[np.int8] | None:
        self.embed_queries()
        return self._queries.vectors

    def nearest(self, shelves: Sequence[int], limit: int) -> list[list[UUID]] | None:
        """For each text, the nearest memories. None where that cannot be known."""
        queries = self.query_vectors()
        return None if queries is None else self.nearest_to(queries, shelves, limit)

    def nearest_to(
        self, queries: NDArray[np.int8], shelves: Sequence[int], limit: int
    ) -> list[list[UUID]] | None:
        if self.unavailable:
            return None
        try:
            found = self._search(queries, shelves, limit)
        except failures.OF_A_STORE as error:
            self.unavailable.append(error.code)
            return None
        except NotFound:
            self.lacks_collection = True
            return None
        ordered = (sorted(hits, key=lambda hit: (-hit[1], hit[0].int)) for hits in found)
        return [[memory_id for memory_id, _ in hits[:limit]] for hits in ordered]

    def _search(
        self, queries: NDArray[np.int8], shelves: Sequence[int], limit: int
    ) -> list[list[tuple[UUID, float]]]:
        """Qdrant puts equals in any order. So ask past the limit, to see all that tie with the last lead."""
        search = partial(
            self._rt.vectors.search_many, self.space.collection, self._scope_id, queries.tolist()
        )
        for extra in _PAST_THE_LIMIT:
            found = search(shelves=shelves, limit=limit + extra)
            if all(len(hits) < limit + extra or hits[-1][1] < hits[limit - 1][1] for hits in found):
                break
        return found

    def similarities(self, vectors: Sequence[bytes | None]) -> NDArray[np.float64]:
        """One row a text and one column a vector, with NaN where either is lacking."""
        return self.similarities_to(candidates.stacked(vectors), np.array(list(map(bool, vectors)), bool))

    def similarities_to(self, vectors: NDArray[np.int8], known: NDArray[np.bool_]) -> NDArray[np.float64]:
        queries, chance = self._queries.vectors, self._queries.chance
        if queries is None or not vectors.size:
            return np.full((len(self._queries.texts), len(vectors)), np.nan)
        return np.where(known, (_cosines(queries, vectors) - chance) / (1 - chance), np.nan).astype(
            np.float64
        )


def _cosines(some: NDArray[np.int8], others: NDArray[np.int8]) -> NDArray[np.float32]:
    left, right = some.astype(np.float32), others.astype(np.float32)
    norms = np.sqrt(np.einsum("ij,ij->i", left, left)[:, None] * np.einsum("ij,ij->i", right, right))
    return np.asarray(np.einsum("ij,kj->ik", left, right) / np.maximum(norms, 1))


@lru_cache(maxsize=4)
def _chance(embedder: Embedder, query_prefix: str, passage_prefix: str) -> float:
    """What to take off the cosines of a model that puts unrelated texts at 0.7, and not near 0."""
    vectors = {
        each: embedder.embed([each + text for text in _UNRELATED]) for each in {query_prefix, passage_prefix}
    }
    cosines = _cosines(vectors[query_prefix], vectors[passage_prefix])
    unrelated = float(cosines[np.triu_indices(len(_UNRELATED), 1)].mean())
    return min(unrelated, 0.9) if unrelated > 0.2 else 0.0
