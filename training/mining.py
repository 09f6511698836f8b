"""Negatives from a crowded scope: each statement with its nearest neighbours from other pairs."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.facts.rules.verdicts import worth_scoring
from ebbtide.stores.embedder import Embedder
from training.pairs import Pair

NEIGHBOURS_SEARCHED = 30
AGREEMENT_NEEDED = (
    (0.43, 0.02),
    (0.52, 0.2),
    (0.65, 0.5),
    (float("inf"), 0.8),
)  # (similarity below, agreement)


def unit_vectors(embedder: Embedder, texts: list[str]) -> NDArray[np.float32]:
    vectors = embedder.embed(texts).astype(np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def neighbours(pairs: list[Pair], embedder: Embedder) -> dict[Pair, float]:
    """Candidate negatives with their similarity. Pass them through `negatives` before use."""
    partners = defaultdict(set)
    for pair in pairs:
        partners[pair.old] |= {pair.old, pair.new}
        partners[pair.new] |= {pair.old, pair.new}
    texts = list(partners)
    vectors = unit_vectors(embedder, texts)
    found = {}
    for new, vector in zip(texts, vectors, strict=True):
        similarity = vectors @ vector
        strangers = [
            (at, float(similarity[at]))
            for at in np.argsort(-similarity)[:NEIGHBOURS_SEARCHED]
            if partners[new].isdisjoint(partners[texts[at]])
        ]
        for at in worth_scoring(strangers):
            found[Pair(texts[at], new, "coexists", "mined")] = float(similarity[at])
    return found


def negatives(similarity: dict[Pair, float], agreement: dict[Pair, float]) -> list[Pair]:
    """The candidates that are safe to call unrelated, hardest first.

    Two pairs written apart can still be about one fact ("I live in Oslo", "I moved to Lima"). So the nearer
    the statements are, the more the model in training must already agree that they coexist.
    """
    safe = [
        pair
        for pair, agreed in agreement.items()
        if agreed >= next(least for below, least in AGREEMENT_NEEDED if similarity[pair] < below)
    ]
    return sorted(safe, key=agreement.__getitem__)
