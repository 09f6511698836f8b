"""A vector index in this process. qdrant-client has one, but takes longer to import than a test session to start."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from uuid import UUID

import numpy as np

from ebbtide.errors import NotFound, RefusedItem
from ebbtide.stores.vector_point import Point


@dataclass
class _Collection:
    dimensions: int
    points: dict[UUID, Point] = field(default_factory=dict)

    def unit(self, vector: Sequence[int]) -> np.ndarray:
        if len(vector) != self.dimensions:
            raise RefusedItem("The index", "Check that the embedder's width is the collection's.")
        floats = np.array(vector, np.float32)
        return floats / (np.linalg.norm(floats) or 1)


class MemoryIndex:
    """It has the methods of `VectorIndex`, and passes the same tests."""

    def __init__(self) -> None:
        self._collections: dict[str, _Collection] = {}
        self._lock = threading.Lock()

    def ensure(self, collection: str, dimensions: int) -> None:
        self._collections.setdefault(collection, _Collection(dimensions))

    def drop(self, collection: str) -> None:
        self._collections.pop(collection, None)

    def upsert(self, collection: str, points: Sequence[Point]) -> None:
        found = self._get(collection)
        scaled = {each.id: replace(each, vector=found.unit(each.vector)) for each in points}  # type: ignore[arg-type]
        with self._lock:
            found.points.update(scaled)

    def delete(self, collection: str, ids: Sequence[UUID]) -> None:
        found = self._get(collection)
        with self._lock:
            for each in ids:
                found.points.pop(each, None)

    def search(
        self, collection: str, scope_id: UUID, vector: Sequence[int], *, shelves: Sequence[int], limit: int
    ) -> list[tuple[UUID, float]]:
        return self.search_many(collection, scope_id, [vector], shelves=shelves, limit=limit)[0]

    def search_many(
        self,
        collection: str,
        scope_id: UUID,
        vectors: Sequence[Sequence[int]],
        *,
        shelves: Sequence[int],
        limit: int,
        patient: bool = False,
    ) -> list[list[tuple[UUID, float]]]:
        if not shelves or limit < 1:
            return [[] for _ in vectors]
        found = self._get(collection)
        points = [each for each in self._points(collection, scope_id) if each.shelf in shelves]
        matrix = np.array([each.vector for each in points]).reshape(-1, found.dimensions)
        return [
            [(points[row].id, float(cosines[row])) for row in np.argsort(-cosines, kind="stable")[:limit]]
            for cosines in (matrix @ found.unit(each) for each in vectors)
        ]

    def shelves(self, collection: str, ids: Sequence[UUID]) -> dict[UUID, int]:
        points = self._get(collection).points
        return {point.id: point.shelf for point in map(points.get, ids) if point}

    def page(
        self, collection: str, scope_id: UUID | None, after: UUID | None, limit: int
    ) -> list[tuple[UUID, UUID, int]]:
        points = (each for each in self._points(collection, scope_id) if after is None or each.id > after)
        return sorted((each.id, each.scope_id, each.shelf) for each in points)[:limit]

    def count(self, collection: str, scope_id: UUID | None = None) -> int:
        return len(self._points(collection, scope_id))

    def scrub(self, before_ns: int | None = None) -> bool:
        """It has no files."""
        return True

    def ping(self) -> None:
        return

    def close(self) -> None:
        return

    def _get(self, collection: str) -> _Collection:
        if (found := self._collections.get(collection)) is None:
            raise NotFound("The vector collection does not exist.")
        return found

    def _points(self, collection: str, scope_id: UUID | None) -> list[Point]:
        found = self._get(collection)
        with self._lock:
            return [each for each in found.points.values() if scope_id is None or each.scope_id == scope_id]
