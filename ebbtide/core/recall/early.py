"""Embedding a conversation's new texts while they are being written.

A recall that follows the write at once finds them without a vector, and would have to make it then.
"""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.runtime import Runtime, Space
from ebbtide.stores.embedder import Embedder

# Between two recalls. More than this is no turn of a conversation, and is left to the worker.
MAX_TEXTS = 8


class _Vector:
    """Made once, by whichever thread asks first. The text is then let go."""

    def __init__(self, embedder: Embedder, text: str) -> None:
        self._embedder = embedder
        self._value: str | NDArray[np.int8] = text
        self._lock = threading.Lock()

    def get(self) -> NDArray[np.int8]:
        with self._lock:
            if isinstance(self._value, str):
                self._value = self._embedder.embed([self._value])
            return self._value


class EarlyVectors:
    def __init__(self) -> None:
        self._started: dict[int, _Vector] = {}

    def start(self, rt: Runtime, space: Space, texts: Sequence[str]) -> None:
        if len(self._started) + len(texts) <= MAX_TEXTS:
            for text in (space.passage_prefix + each for each in texts):
                self._started[hash((space, text))] = vector = _Vector(rt.embedder(space), text)
                rt.beside(vector.get)

    def embed(self, rt: Runtime, space: Space, texts: Sequence[str]) -> NDArray[np.int8]:
        """As the space's embedder does."""
        embedder = rt.embedder(space)
        started = [self._started.get(hash((space, text))) for text in texts]
        if not any(started):
            return embedder.embed(texts)
        return np.concatenate(
            [
                each.get() if each else embedder.embed([text])
                for each, text in zip(started, texts, strict=True)
            ]
        )

    def clear(self) -> None:
        self._started.clear()
