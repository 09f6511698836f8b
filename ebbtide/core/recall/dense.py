"""The dense half of a search. It does without the embedder or Qdrant while either fails."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ebbtide.core import failures
from ebbtide.core.runtime import Runtime, Space
from ebbtide.errors import NotFound
from ebbtide.stores.embedder import Embedder

_UNRELATED = ("The tide is out.", "Who ordered soup?", "My invoice was late.", "She plays the oboe.")


class Dense:
    def __init__(self, rt: Runtime, scope_id: UUID, space: Space, texts: Sequence[str]) -> None:
        self.unavailable: list[str] = []
        self.lacks_collection = False
        self._rt = rt
        self._scope_id = scope_id
        self._space = space
        self._texts = texts
        self._queries: NDArray[np.int8] | None = None
        self._chance = 0.0
        self.fresh: dict[int, bytes] = {}

    def embed_queries(self) -> None:
        if self._queries is None and not self.unavailable:
            embedder = self._rt.embedder(self._space)
            try:
                self._chance = _chance(embedder, self._space.query_prefix, self._space.passage_prefix)
                self._queries = embedder.embed([self._space.query_prefix + text for text in self._texts])
            except failures.OF_A_STORE as error:
                self.unavailable.append(error.code)

    def embed_fresh(self, texts: Mapping[int, str]) -> None:
        """Embed memories, by seq, that the worker has not come to yet."""
        try:
            passages = [self._space.passage_prefix + text for text in texts.values()]
            vectors = self._rt.embedder(self._space).embed(passages)
            self.fresh.update(zip(texts, (vector.tobytes() for vector in vectors), strict=True))
        except failures.OF_A_STORE as error:
            self.unavailable.append(error.code)

    @property
    def can_compare(self) -> bool:
        return self._queries is not None

    def nearest(self, shelves: Sequence[int], limit: int) -> list[list[UUID]] | None:
        """For each text, the nearest memories. None where that cannot be known."""
        self.embed_queries()
        if self._queries is None or self.unavailable:
            return None
        try:
            found = self._rt.vectors.search_many(
                self._space.collection, self._scope_id, self._queries.tolist(), shelves=shelves, limit=limit
            )
        except failures.OF_A_STORE as error:
            self.unavailable.append(error.code)
            return None
        except NotFound:
            self.lacks_collection = True
            return None
        return [[memory_id for memory_id, _ in hits] for hits in found]

    def similarities(self, vectors: Sequence[bytes | None]) -> NDArray[np.float64]:
        """One row a text and one column a vector, with NaN where either is lacking."""
        result = np.full((len(self._texts), len(vectors)), np.nan)
        known = [column for column, vector in enumerate(vectors) if vector]
        if self._queries is not None and known:
            matrix = np.frombuffer(b"".join(filter(None, vectors)), np.int8).reshape(len(known), -1)
            result[:, known] = (_cosines(self._queries, matrix) - self._chance) / (1 - self._chance)
        return result


def _cosines(some: NDArray[np.int8], others: NDArray[np.int8]) -> NDArray[np.float32]:
    left, right = some.astype(np.float32), others.astype(np.float32)
    norms = np.sqrt(np.outer(np.einsum("ij,ij->i", left, left), np.einsum("ij,ij->i", right, right)))
    return np.asarray(np.einsum("ij,kj->ik", left, right) / norms.clip(min=1))


@lru_cache(maxsize=4)
def _chance(embedder: Embedder, query_prefix: str, passage_prefix: str) -> float:
    """What to take off the cosines of a model that puts unrelated texts at 0.7, and not near 0."""
    vectors = {
        each: embedder.embed([each + text for text in _UNRELATED]) for each in {query_prefix, passage_prefix}
    }
    cosines = _cosines(vectors[query_prefix], vectors[passage_prefix])
    unrelated = float(cosines[np.triu_indices(len(_UNRELATED), 1)].mean())
    return min(unrelated, 0.9) if unrelated > 0.2 else 0.0
