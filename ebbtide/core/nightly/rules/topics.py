"""Dividing a session's or a day's episodes by topic, from their vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float64]

MAX_EPISODES = 40
MIN_EPISODES = 3
# By how much, in cosine, each side must be closer within itself than to the other side.
_SEPARATION = 0.15


def prepare(raw: Sequence[bytes | None], speakers: Sequence[str | None]) -> Vectors:
    """Unit vectors, without what a speaker's name adds, or a conversation would divide by who spoke."""
    width = max((len(each) for each in raw if each), default=1)
    vectors = _unit(np.array([np.frombuffer(each or bytes(width), np.int8) for each in raw], np.float64))
    centre = vectors.mean(axis=0)
    for speaker in set(speakers) - {None}:
        own = np.array([each == speaker for each in speakers])
        if own.sum() >= MIN_EPISODES:
            vectors[own] += centre - vectors[own].mean(axis=0)
    return _unit(vectors)


def divide(vectors: Vectors, members: Sequence[int]) -> list[list[int]]:
    """Parts of at most MAX_EPISODES rows. Fewer are divided only where two topics stand clearly apart."""
    parts, pending = [], [list(members)]
    while pending:
        part = pending.pop()
        halves = _halves(vectors, part)
        if halves and (len(part) > MAX_EPISODES or _apart(vectors, *halves)):
            pending += halves
        else:
            parts.append(part)
    return sorted(parts)


def home_of(vectors: Vectors, part: Sequence[int], homes: Sequence[Sequence[int]]) -> int | None:
    """Which of the earlier summaries' inputs a few late episodes belong with, if any."""
    fitting = [
        place
        for place, home in enumerate(homes)
        if home and len(home) + len(part) <= MAX_EPISODES and not _apart(vectors, part, home)
    ]
    return max(fitting, key=lambda place: _similarity(vectors, part, homes[place]), default=None)


def _halves(vectors: Vectors, part: list[int]) -> list[list[int]]:
    """Cut across the direction in which the rows differ most, where that leaves the sides tightest."""
    count = len(part)
    least = max(MIN_EPISODES, count // 8)
    if count < 2 * least:
        return []
    centred = vectors[part] - vectors[part].mean(axis=0)
    along = np.linalg.eigh(centred @ centred.T)[1][:, -1]
    order = np.argsort(along, kind="stable")
    sizes = np.arange(least, count - least + 1)
    spread = np.cumsum(along[order])[sizes - 1] ** 2 / (sizes * (count - sizes))
    cut = sizes[spread.argmax()]
    return [sorted(part[place] for place in side) for side in (order[:cut], order[cut:])]


def _apart(vectors: Vectors, one: Sequence[int], other: Sequence[int]) -> bool:
    if min(len(one), len(other)) < MIN_EPISODES:
        return False
    within = [(len(side) * _similarity(vectors, side, side) - 1) / (len(side) - 1) for side in (one, other)]
    return min(within) - _similarity(vectors, one, other) >= _SEPARATION


def _similarity(vectors: Vectors, one: Sequence[int], other: Sequence[int]) -> float:
    return float(vectors[list(one)].mean(axis=0) @ vectors[list(other)].mean(axis=0))


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return unit
