"""One Edge shard, and whether its files may hold anything deleted or overwritten."""

import time
from pathlib import Path
from typing import Any, Self

import qdrant_edge as edge

from ebbtide.local.files import sync


class Shard:
    def __init__(self, folder: Path, engine: edge.EdgeShard) -> None:
        self.folder = folder
        self.engine = engine
        self._marker = folder / "dirty"
        self.dirty_since_ns = 0 if self._marker.exists() else None

    @classmethod
    def create(cls, folder: Path, dimensions: int) -> Self:
        folder.mkdir()
        config = edge.EdgeConfig(
            vectors=edge.EdgeVectorParams(dimensions, edge.Distance.Cosine),
            # Edge's log keeps deleted vectors. The collection redoes an interrupted write instead.
            wal_enabled=False,
            max_search_threads=1,
        )
        return cls(folder, edge.EdgeShard.create(str(folder), config))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder, edge.EdgeShard.load(str(folder)))

    def change(self, ids: list[Any], operation: edge.UpdateOperation) -> None:
        if self.dirty_since_ns is None and (
            len(set(ids)) < len(ids) or self.engine.retrieve(ids, with_payload=False, with_vector=False)
        ):
            self.mark_dirty()
        self.engine.update(operation)

    def mark_dirty(self) -> None:
        self._marker.touch()
        sync(self.folder)
        if self.dirty_since_ns is None:
            self.dirty_since_ns = time.monotonic_ns()
