"""BM25 alone and dense alone, over every turn of a conversation."""

from collections import Counter

import numpy as np

from ebbtide.domain.terms import keywords
from ebbtide.stores.embedder import Embedder

K1, B = 1.2, 0.75


def bm25(texts: list[str], queries: list[str]) -> np.ndarray:
    """One row of scores a query, with Ebbtide's own words and stems."""
    counts = [Counter(keywords(text)) for text in texts]
    lengths = np.array([each.total() for each in counts])
    damping = K1 * (1 - B + B * lengths / lengths.mean())
    scores = np.zeros((len(queries), len(texts)))
    for row, query in zip(scores, queries, strict=True):
        for term in set(keywords(query)):
            often = np.array([each[term] for each in counts])
            holders = np.count_nonzero(often)
            row += (
                np.log1p((len(texts) - holders + 0.5) / (holders + 0.5))
                * often
                * (K1 + 1)
                / (often + damping)
            )
    return scores


def dense(embedder: Embedder, texts: list[str], queries: list[str]) -> np.ndarray:
    stored = embedder.embed(texts).astype(np.float32)
    return embedder.embed(queries) @ (stored / np.linalg.norm(stored, axis=1, keepdims=True)).T
