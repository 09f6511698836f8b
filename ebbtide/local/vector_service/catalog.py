"""The collections in one folder."""

import asyncio
import re
import shutil
import time
from pathlib import Path

from filelock import FileLock

from ebbtide.local.files import sync
from ebbtide.local.vector_service.collection import MANIFEST, Collection
from ebbtide.local.vector_service.refusal import Refusal

SCRUB_SLICE_S = 5
SCRUB_PAUSE_S = 0.001


class Catalog:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._owner = FileLock(folder / ".lock")
        self._owner.acquire(timeout=10)
        self._scrubbing = asyncio.Lock()
        self.collections: dict[str, Collection] = {}
        for path in folder.iterdir():
            if (path / MANIFEST).exists():
                self.collections[path.name] = Collection.load(path)
            elif path.is_dir():  # half created or half dropped
                shutil.rmtree(path)

    def get(self, name: str) -> Collection:
        if name not in self.collections:
            raise Refusal(404, "Not found: the collection doesn't exist.")
        return self.collections[name]

    def create(self, name: str, dimensions: int) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,254}", name, re.ASCII):
            raise Refusal(400, "A collection's name is at most 255 letters, digits, `_`, `-` and `.`.")
        if name in self.collections:
            raise Refusal(409, "Wrong input: the collection already exists.")
        self.collections[name] = Collection.create(self._folder / name, dimensions)
        sync(self._folder)

    def drop(self, name: str) -> bool:
        if collection := self.collections.pop(name, None):
            collection.drop()
            sync(self._folder)
        return collection is not None

    async def scrub(self, before_ns: int) -> bool:
        """Work for a few seconds. True once no file holds what was removed before `before_ns`."""
        deadline = time.monotonic() + SCRUB_SLICE_S
        while time.monotonic() < deadline:
            async with self._scrubbing:
                dirty = next((each for each in self.collections.values() if each.is_dirty(before_ns)), None)
                if dirty is None:
                    await self._remove_replaced_shards()
                    return True
                try:
                    if replaced := dirty.scrub_step():
                        replaced.engine.close()
                except Exception:
                    dirty.abandon_copy()
                    raise
            await asyncio.sleep(SCRUB_PAUSE_S)  # searches and writes run here
        return False

    async def _remove_replaced_shards(self) -> None:
        for folder in [path for each in self.collections.values() for path in each.unused_folders()]:
            await asyncio.to_thread(shutil.rmtree, folder)
