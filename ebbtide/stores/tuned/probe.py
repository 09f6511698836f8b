"""A second opinion on a value's attribute: a linear probe on sentence vectors.

The tagger's encoder reads grammar well and knows few things. It takes peonies for a drink, and this does not.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from ebbtide.settings import Settings
from ebbtide.stores.embedder import Embedder, open_embedder

# Whatever embedder the installation searches with.
EMBEDDER = "Xenova/all-MiniLM-L6-v2"
FILE = "probe.safetensors"


def features(embedder: Embedder, before: str, value: str, after: str) -> NDArray[np.float32]:
    """The vectors of the value, of the value among its words, and of the place that it fills."""
    opening, closing = before.split()[-6:], after.split()[:6]
    texts = [[value], [*opening, value, *closing], [*opening[-3:], "something", *closing[:3]]]
    vectors = embedder.embed([" ".join(words) for words in texts]).astype(np.float32)
    return np.ravel(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


class Probe:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self._embedder = open_embedder(EMBEDDER, None, settings)
        self._weights = load_file(folder / FILE)

    def logits(self, before: str, value: str, after: str) -> NDArray[np.float32]:
        found = (
            self._weights["weight"] @ features(self._embedder, before, value, after) + self._weights["bias"]
        )
        return np.asarray(found)
