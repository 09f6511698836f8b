"""How far each memory belongs to a topic. Pure arithmetic; docs/recall.md describes it.

Evidence is counted in spreads: how far a memory stands above the scope's typical ones.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]

# The usual spreads of the cosine to a topic's words, and of the mean cosine to its messages.
MATCH_SPREAD = 0.07
LIKENESS_SPREAD = 0.035
KEYWORDS = 0.1
KEYWORDS_ALONE = 0.7
NEWS = 1.2
LIKENESS = 0.6
# The most that likeness adds, as a share of the best matches' strength, by the size of the scope.
MOST_LIKENESS = {100: 1.5, 500: 0.7, 3_000: 0.3}
SHARED_WORDS = 0.1
NAME = 2.0
CONTEXT = 2.5
SAME_SESSION = 0.15
INHERITED = 0.8

# As the best match falls from the second of these to the first, the candidates dwindle to none.
PLAUSIBLE = (0.22, 0.38)
# A match as good as this is a candidate, whatever surrounds it.
CERTAIN = 0.45
SEED_SHARE = 0.7
# A match far ahead of the rest raises the bar for seeds, to this share of its strength.
LEAD = 0.8
CUT_SHARE = 0.3
CUT_FLOOR = 1.0
# Shared words that add this much are given as the reason, since they tell a reader more than a cosine does.
TELLING_WORD = 0.5

MAX_SEEDS = 24
_ROUNDS = 2
_SWEEPS = 20
_GENERATIONS = 3


class Item(NamedTuple):
    """A memory, or a turn together with its facts and passages."""

    seq: int
    similarity: float
    """To the topic's words. NaN where a vector is lacking."""
    coverage: float
    """The share of the topic's words that it holds."""
    vector: NDArray[np.float32]
    terms: frozenset[int]
    names: frozenset[int]
    thread: int
    turn: int
    """0 for what is no turn of a conversation."""
    by_assistant: bool
    asks: bool
    length: int
    information: float
    summary: bool
    typical: bool
    """Whether it belongs to a fair sample of the scope."""


class Tie(NamedTuple):
    """By lineage, `heir` takes this share of the strength of `giver`. Both are seqs."""

    giver: int
    heir: int
    share: float


@dataclass(frozen=True)
class Candidate:
    seq: int
    strength: float
    parts: dict[str, float]
    """They add up to the strength."""
    ground: str
    """The part that best explains why it is here."""
    shared: int | None
    """The most telling term that it shares with another candidate."""


class Topic:
    """`frequencies` says in how many of the scope's `total` memories some of the terms occur."""

    def __init__(
        self, items: Sequence[Item], ties: Sequence[Tie], frequencies: Mapping[int, int], total: int
    ) -> None:
        self._items = sorted(items, key=lambda each: (each.thread, each.turn, each.seq))
        self._ties = ties
        self._total = max(total, 50)
        self._typical = self._column("typical") > 0
        self._frequencies = _estimated(items, total) | dict(frequencies)
        self._vectors = _centred(np.array([each.vector for each in self._items]), self._typical)
        self._bonds = self._continuity()
        self._shared: dict[int, int] = {}
        self._grow()

    def candidates(self) -> list[Candidate]:
        """Those worth showing, the strongest first."""
        rows = [row for row in np.argsort(-self._strength, kind="stable") if self._strength[row] >= self._cut]
        return [self._candidate(row) for row in rows]

    def rare_terms(self, seqs: Collection[int]) -> list[int]:
        """The terms of these items that are rare among the typical ones, names first."""
        chosen = [each for each in self._items if each.seq in seqs]
        usual = Counter(
            term for each in self._items if each.typical and each.seq not in seqs for term in each.terms
        )
        names = [term for each in chosen for term in sorted(each.names)]
        others = [
            term for each in sorted(chosen, key=lambda each: each.length) for term in sorted(each.terms)
        ]
        return [term for term in dict.fromkeys(names + others) if usual[term] < 2]

    def _grow(self) -> None:
        similarity, coverage = self._column("similarity"), self._column("coverage")
        match = np.where(np.isnan(similarity), KEYWORDS_ALONE * coverage, similarity + KEYWORDS * coverage)
        self._certain = (match >= CERTAIN) | (coverage > 0.999)
        is_turn = self._column("turn") > 0
        own = {
            "match": self._standing(match, MATCH_SPREAD),
            "information": NEWS * is_turn * (self._column("information") - 0.5),
        }
        strength = self._smoothed(own["match"] + own["information"])
        # Without a limit, texts that are merely like each other lift one another above the true matches.
        most = float(np.interp(self._total, list(MOST_LIKENESS), list(MOST_LIKENESS.values())))
        most *= max(_peak(strength), CUT_FLOOR)
        for _ in range(_ROUNDS):
            own |= {name: most * np.tanh(part / most) for name, part in self._likeness(strength).items()}
            strength = self._smoothed(np.sum([*own.values()], axis=0))
        best = CERTAIN if self._certain.any() else match.max()
        share = float(np.interp(best, PLAUSIBLE, (1.2, CUT_SHARE)))
        self._cut = max(CUT_FLOOR, share * _peak(strength)) if best > PLAUSIBLE[0] else math.inf
        lifted = np.where(self._certain, strength.clip(min=self._cut), strength)
        self._strength = self._inherited(lifted)
        self._parts = own | {
            "context": lifted - np.sum([*own.values()], axis=0),
            "lineage": self._strength - lifted,
        }

    def _column(self, name: str) -> Column:
        return np.array([getattr(each, name) for each in self._items], np.float64)

    def _standing(self, values: Column, usual_spread: float) -> Column:
        """The limits keep a small scope, or one that is mostly this topic, from setting the standard."""
        typical = np.append(values[self._typical], [-usual_spread, usual_spread] * 5)
        centre = min(float(np.median(typical)), 2 * usual_spread)
        return (values - centre) / float(np.clip(typical.std(), usual_spread / 2, usual_spread * 1.5))

    def _continuity(self) -> Column:
        """How firmly each row is bound to the next: by the odds that it goes on with the same subject."""
        thread, turn = self._column("thread"), self._column("turn")
        adjacent = (turn[:-1] > 0) & (np.diff(thread) == 0) & (np.diff(turn) == 1)
        odds = (
            -0.8
            + 6.5 * np.einsum("ij,ij->i", self._vectors[:-1], self._vectors[1:])
            + 3.2 * self._column("by_assistant")[1:]
            + 1.5 * (self._column("asks") * self._column("by_assistant"))[:-1]
            - 1.5 * (np.log1p(self._column("length")[1:]).clip(max=3) - 2)
        )
        return np.asarray(adjacent * (SAME_SESSION + CONTEXT * _sigmoid(odds)))

    def _smoothed(self, own: Column) -> Column:
        """Each turn settles at the mean of its own evidence and its neighbours' strengths, by their bonds."""
        before, after = np.append(0, self._bonds), np.append(self._bonds, 0)
        strength = own
        for _ in range(_SWEEPS):
            strength = (own + before * np.roll(strength, 1) + after * np.roll(strength, -1)) / (
                1 + before + after
            )
        return strength

    def _likeness(self, strength: Column) -> dict[str, Column]:
        """Evidence from the strongest so far. A summary is never one of those, since it mixes subjects."""
        strength = np.where(self._column("summary"), -10, strength)
        seeds = np.argsort(-strength, kind="stable")[:MAX_SEEDS]
        belief = _sigmoid(
            8 * (strength[seeds] / max(_peak(strength), LEAD * strength.max(), CUT_FLOOR) - SEED_SHARE)
        )
        thread, turn = self._column("thread"), self._column("turn")
        # Neighbours already lend through their bonds, and would otherwise vouch for each other twice.
        near = (thread[:, None] == thread[seeds]) & (abs(turn[:, None] - turn[seeds]) <= 2)
        weights = belief * ~(near & (turn[:, None] > 0) & (turn[seeds] > 0))
        weights[seeds, np.arange(len(seeds))] = 0
        weights /= weights.sum(axis=1, keepdims=True).clip(min=1)
        similar = (weights * (self._vectors @ self._vectors[seeds].T)).sum(axis=1)
        return {
            "similar": LIKENESS * self._standing(similar, LIKENESS_SPREAD),
            "words": LIKENESS * SHARED_WORDS / LIKENESS_SPREAD * self._words(seeds, weights),
        }

    def _words(self, seeds: NDArray[np.intp], weights: Column) -> Column:
        holders: dict[int, Column] = {}
        for column, seed in enumerate(self._items[row] for row in seeds):
            for term in seed.terms:
                worth = self._rarity(term) * (NAME if term in seed.names else 1)
                holders.setdefault(term, np.zeros(len(seeds)))[column] = worth
        evidence = np.zeros(len(self._items))
        for row, each in enumerate(self._items):
            if shares := {term: holders[term] @ weights[row] for term in each.terms if term in holders}:
                self._shared[row] = max(shares, key=shares.__getitem__)
                # A long text shares many words by chance.
                evidence[row] = sum(sorted(shares.values())[-3:])
        return evidence

    def _rarity(self, term: int) -> float:
        """1 for a term that two memories hold, and soon near 0."""
        frequency = min(max(self._frequencies[term], 2), self._total)
        return (math.log(self._total / frequency) / math.log(self._total / 2)) ** 4

    def _inherited(self, strength: Column) -> Column:
        rows = {each.seq: row for row, each in enumerate(self._items)}
        strength = strength.copy()
        for _ in range(_GENERATIONS):
            for giver, heir, share in self._ties:
                if giver in rows and heir in rows and strength[rows[giver]] >= self._cut:
                    strength[rows[heir]] = max(
                        strength[rows[heir]], INHERITED * share * strength[rows[giver]]
                    )
        return strength

    def _candidate(self, row: int) -> Candidate:
        parts = {name: float(column[row]) for name, column in self._parts.items()}
        if self._certain[row]:
            ground = "match"
        elif parts["lineage"]:
            ground = "lineage"
        elif parts["words"] >= TELLING_WORD:
            ground = "words"
        else:
            ground = max(("match", "similar", "context"), key=parts.__getitem__)
        return Candidate(
            self._items[row].seq, float(self._strength[row]), parts, ground, self._shared.get(row)
        )


def _estimated(items: Sequence[Item], total: int) -> dict[int, int]:
    """In how many memories each term occurs, if each typical item stands for its share of the scope."""
    share = max(total // max(sum(each.typical for each in items), 1), 1)
    counts: Counter[int] = Counter()
    for each in items:
        counts.update(dict.fromkeys(each.terms, share if each.typical else 1))
    return dict(counts)


def _centred(vectors: NDArray[np.float32], typical: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Without what all of a scope's texts have in common, such as one person's way of writing."""
    known = np.asarray(vectors.any(axis=1))
    mean = vectors[typical & known].sum(axis=0) / (np.count_nonzero(typical & known) + 10)
    centred = (vectors - mean) * known[:, None]
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-6), np.float32)


def _peak(strength: Column) -> float:
    """The mean of the best few, so that one outstanding match does not hide the rest."""
    return float(np.sort(strength)[-5:].clip(min=0).mean())


def _sigmoid(odds: Column) -> Column:
    return np.asarray(0.5 + 0.5 * np.tanh(odds / 2))
