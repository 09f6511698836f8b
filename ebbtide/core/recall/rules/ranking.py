"""Scoring candidates for a question. Pure arithmetic; docs/recall.md gives the formula."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import mul

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.recall.rules import dates
from ebbtide.core.recall.rules.candidates import Candidates
from ebbtide.core.recall.rules.question import Clause, Question
from ebbtide.domain import terms

Column = NDArray[np.float64]

# All weights are in units of cosine similarity.
KEYWORDS = 0.3
IDENTIFIER = 1.5
DATE = 0.45
MENTION = 0.25
CHANCE_MATCH = 0.1
RELEVANT = 0.42

# The share of a turn's match that goes to the turn this many places after it.
LENT = {-1: 0.25, 1: 0.1, 2: 0.4}
LENT_TO_ANSWER = 0.7
LENT_TO_SESSION = 0.4
# What is no turn of a conversation is its own context. Otherwise chat would outrank every fact.
OWN_CONTEXT = 0.55

# The share of its best fact's lead that a turn takes on.
LENT_BY_FACT = 0.8

ASSISTANT = 0.6
OTHER_SPEAKER = 0.5
NO_SPEAKER = 0.85
TELLS_WHEN = 1.25
SMALL_TALK = 0.55
HALF_LIFE_DAYS = 90
FLOOR = 0.75
TYPICAL_LENGTH = 15


@dataclass(frozen=True)
class Ranking:
    """One row a candidate."""

    parts: dict[str, Column]
    strength: Column
    match: Column
    """How well the text alone answers, on a scale where RELEVANT is a fair answer."""
    own: Column
    """Similarity and keywords, before a turn takes on its facts' match."""


def rarity(frequency: int, total: int) -> float:
    """BM25's inverse document frequency."""
    return math.log1p((max(total - frequency, 0) + 0.5) / (frequency + 0.5))


def scores(strength: Column) -> list[float]:
    """Strengths, in the same order, on a scale from 0 to 1."""
    return list((-np.expm1(-strength)).tolist())


class Ranker:
    """`frequencies` says in how many of about `total` memories each of the question's terms occurs."""

    def __init__(
        self,
        question: Question,
        candidates: Candidates,
        frequencies: Mapping[str, int],
        total: int,
        now: datetime,
    ) -> None:
        self._question = question
        self._candidates = candidates
        self._frequencies = frequencies
        self._total = total
        self._now = now
        self._rows: dict[str, Column] = {
            name: candidates.rows[name] for name in candidates.rows.dtype.names or ()
        }
        self._zeros = np.zeros(len(candidates))
        holds = candidates.holds.astype(np.float64)
        self._holders: dict[str, Column] = dict(zip(candidates.terms, holds, strict=True))
        self._in_session = (self._rows["thread"] > 0) & (self._rows["turn"] > 0)

    def rank(self, clause: Clause, similarity: Column, *, plain: bool = False) -> Ranking:
        """`similarity` is NaN where a vector is lacking. `plain` judges by the text alone."""
        bm25, coverage = self._keywords(clause)
        similarity = np.where(np.isnan(similarity), 0.7 * coverage, similarity)
        # The default model reads other scripts poorly.
        keywords = KEYWORDS * (1 if self._question.latin else 4) * bm25 + MENTION * self._mentions()
        wanted = self._question.identifiers.intersection(clause.terms)
        exact = IDENTIFIER * sum((self._has(term) / len(wanted) for term in wanted), self._zeros)
        own = np.maximum(similarity, 0) + keywords
        parts = {"similarity": similarity, "keywords": keywords, "identifier": exact}
        match = similarity + 0.25 * coverage + exact
        if plain:
            return Ranking(parts, own + exact, match, own)
        best = own.copy()
        np.maximum.at(best, self._candidates.owners, own)
        parts["facts"] = LENT_BY_FACT * (best - own)
        parts["context"] = self._context(np.maximum(own + parts["facts"] - CHANCE_MATCH, 0))
        parts["date"] = DATE * dates.nearness(
            self._rows["at"], self._has(terms.TELLS_WHEN), self._question.periods
        )
        fit, standing = self._fit(), self._standing()
        weight = reduce(mul, fit.values()) * np.maximum(reduce(mul, standing.values()), FLOOR)
        strength = (own + parts["facts"] + exact + parts["context"] + parts["date"]) * weight
        return Ranking(parts | fit | standing, strength, match, own)

    def _has(self, term: str) -> Column:
        return self._holders.get(term, self._zeros)

    def _keywords(self, clause: Clause) -> tuple[Column, Column]:
        """BM25 over the most that any memory could have, and the share of the query that each holds."""
        held = np.zeros(len(self._candidates))
        asked = findable = 0.0
        for term in clause.terms:
            frequency = self._frequencies.get(term, 0)
            weight = rarity(max(frequency, 1), self._total)
            held += weight * self._has(term)
            asked += weight
            findable += weight * (frequency > 0)
        lengths = np.minimum(self._rows["length"] / TYPICAL_LENGTH, 5)
        bm25 = (
            np.minimum(held / max(findable, 1.5 * rarity(1, self._total)), 1) * 2.2 / (1.84 + 0.36 * lengths)
        )
        return bm25, held / (asked or 1)

    def _mentions(self) -> Column:
        if not self._question.speakers:
            return self._zeros
        named = np.max([self._has(stem) for stem in terms.stems(list(self._question.speakers))], axis=0)
        return np.asarray(named * (1 - self._rows["labelled"]) * (1 - self._rows["summary"]))

    def _context(self, match: Column) -> Column:
        context = match * OWN_CONTEXT * (1 - self._rows["summary"])
        turns = np.flatnonzero(self._in_session)
        if not len(turns):
            return context
        _, session = np.unique(self._rows["thread"][turns], return_inverse=True)
        place = (session << 32) + self._rows["turn"][turns].astype(np.int64)
        order = np.argsort(place)
        turns, session, place = turns[order], session[order], place[order]
        lent, asks = match[turns], self._rows["asks"][turns]
        best = np.zeros(len(turns))
        np.maximum.at(best, session, lent)
        received = LENT_TO_SESSION * best[session]
        for step, share in LENT.items():
            lender = np.minimum(place.searchsorted(place - step), len(place) - 1)
            shares = np.where(asks[lender], LENT_TO_ANSWER, share) if step == 1 else share
            received += shares * lent[lender] * (place[lender] == place - step)
        context[turns] = received
        return context

    def _fit(self) -> dict[str, Column]:
        """Factors for whether this is the sort of text that answers."""
        ones = np.ones(len(self._candidates))
        speaker = ones
        if names := self._question.speakers:
            said = np.max([self._has(terms.spoken_by(name)) for name in names], axis=0)
            speaker = np.where(
                said + self._mentions(), 1, np.where(self._rows["labelled"], OTHER_SPEAKER, NO_SPEAKER)
            )
        if not self._question.about_assistant:
            speaker = speaker * (1 - (1 - ASSISTANT) * self._has(terms.BY_ASSISTANT))
        tells = SMALL_TALK + (1 - SMALL_TALK) * np.sqrt(self._rows["information"], dtype=np.float64)
        return {
            "speaker": speaker,
            "information": np.where(self._in_session, tells, 1),
            "timing": ones + (TELLS_WHEN - 1) * self._question.asks_when * self._has(terms.TELLS_WHEN),
        }

    def _standing(self) -> dict[str, Column]:
        """Factors that no query changes. They settle near ties, and cannot bury the only answer."""
        age_days = np.maximum(self._now.timestamp() - self._rows["at"], 0) / dates.DAY_SECONDS
        helped, misled = self._rows["helped"], self._rows["misled"]
        return {
            "recency": 0.95 + 0.05 * 0.5 ** (age_days / HALF_LIFE_DAYS),
            "importance": 1 + 0.2 * (self._rows["importance"] - 0.5),
            "confidence": 1 + 0.15 * (self._rows["confidence"] - 0.7),
            "feedback": 1 + 0.15 * (helped - misled) / (helped + misled + 2),
            "stale": 1 - 0.2 * self._rows["stale"],
        }
