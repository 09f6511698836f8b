"""A collection: durable writes to one shard, and scrubbing by copying that shard's live points.

Edge's own optimize() would stop every search for as long as it ran. A copy can be made in small steps, and
holds nothing but what a query can see.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import qdrant_edge as edge

from ebbtide.local.files import write_private
from ebbtide.local.vector_service import translate
from ebbtide.local.vector_service.refusal import Refusal
from ebbtide.local.vector_service.shard import Shard

MANIFEST = "collection.json"
COPY_STEP_POINTS = 32
COPY_STEPS_PER_FLUSH = 64  # one flush at the end would be one long stall


class Collection:
    def __init__(self, folder: Path, shard: Shard, dimensions: int, indexes: dict[str, str]) -> None:
        self.folder = folder
        self.shard = shard
        self.dimensions = dimensions
        self._indexes = indexes  # by field, the request that made each
        self._copy: Shard | None = None
        self._copy_from: Any = None
        self._copy_steps = 0

    @classmethod
    def create(cls, folder: Path, dimensions: int) -> Self:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        collection = cls(folder, Shard.create(folder / uuid4().hex, dimensions), dimensions, {})
        collection._save(collection.shard)
        return collection

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = json.loads((folder / MANIFEST).read_bytes())
        collection = cls(folder, Shard.load(folder / saved["shard"]), saved["dimensions"], saved["indexes"])
        for path in list(folder.glob("*.redo")):
            collection.shard.mark_dirty()
            with suppress(Refusal):  # cut short, so the write never began
                collection.write(path.stem, path.read_bytes())
        for path in list(folder.iterdir()):
            if path.is_file() and path.name != MANIFEST:
                path.unlink()
        for path in collection.unused_folders():
            shutil.rmtree(path)
        return collection

    def write(self, kind: str, body: bytes) -> None:
        """Apply an `upsert`, `delete` or `index` request, and return once it is on disk."""
        ids: list[Any] = []
        if kind == "index":
            field, operation = translate.index(body)
            if self._indexes.get(field) == body.decode():
                return
        else:
            ids, operation = (
                translate.upsert(body, self.dimensions) if kind == "upsert" else translate.delete(body)
            )
        # Edge flushes vectors, payloads, indexes and ids one after another, so a kill can tear a write.
        redo = self.folder / f"{kind}.redo"
        try:
            redo.write_bytes(body)
            self.shard.change(ids, operation)
            self.shard.engine.flush()
            if self._copy:
                self._copy.change(ids, operation)
            if kind == "index":
                self._indexes[field] = body.decode()
                self._save(self.shard)
        except Exception:
            self.abandon_copy()
            self.shard.mark_dirty()
            raise
        finally:
            redo.unlink(missing_ok=True)

    def require_indexes(self, filter_: edge.Filter | None) -> None:
        """As Qdrant Cloud does by default."""
        for condition in (filter_ and filter_.must) or ():
            if (key := getattr(condition, "key", None)) not in self._indexes:
                raise Refusal(400, f'Bad request: Index required but not found for "{key}".')

    def is_dirty(self, before_ns: int) -> bool:
        since_ns = self.shard.dirty_since_ns
        return since_ns is not None and since_ns <= before_ns

    def scrub_step(self) -> Shard | None:
        """Copy a few more points. After the last, switch to the copy and return the shard it replaced."""
        if self._copy is None:
            self._copy, self._copy_from = Shard.create(self.folder / uuid4().hex, self.dimensions), None
            for request in self._indexes.values():
                self._copy.engine.update(translate.index(request.encode())[1])
            return None
        records, self._copy_from = self.shard.engine.scroll(
            edge.ScrollRequest(self._copy_from, COPY_STEP_POINTS, with_payload=True, with_vector=True)
        )
        points = [edge.Point(record.id, record.vector or [], record.payload) for record in records]
        # A point that is there already came from a write during the copy, and is current.
        self._copy.engine.update(
            edge.UpdateOperation.upsert_points(points, update_mode=edge.UpdateMode.InsertOnly)
        )
        self._copy_steps += 1
        if self._copy_steps % COPY_STEPS_PER_FLUSH == 0:
            self._copy.engine.flush()
        if self._copy_from is not None:
            return None
        self._save(self._copy)
        replaced, self.shard, self._copy = self.shard, self._copy, None
        return replaced

    def unused_folders(self) -> list[Path]:
        used = {shard.folder for shard in (self.shard, self._copy) if shard}
        return [path for path in self.folder.iterdir() if path.is_dir() and path not in used]

    def abandon_copy(self) -> None:
        if copy := self._copy:
            self._copy = None
            copy.engine.close()
            shutil.rmtree(copy.folder)

    def drop(self) -> None:
        (self.folder / MANIFEST).unlink()
        self.abandon_copy()
        self.shard.engine.close()
        shutil.rmtree(self.folder)

    def _save(self, shard: Shard) -> None:
        shard.engine.flush()
        manifest = {"shard": shard.folder.name, "dimensions": self.dimensions, "indexes": self._indexes}
        write_private(self.folder / MANIFEST, json.dumps(manifest))
