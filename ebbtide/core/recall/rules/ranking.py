"""Scoring candidates for a question. Pure arithmetic; docs/recall.md gives the formula."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.recall.rules import dates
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


class Candidate(NamedTuple):
    seq: int
    eligible: bool
    """Whether it may be returned. One that may not still lends to its neighbours."""
    group: bytes
    thread: int
    turn: int
    at: float
    importance: float
    confidence: float
    helped: int
    misled: int
    stale: bool
    suppressed: bool
    summary: bool
    part_of: int
    """For a fact drawn from a turn, or a passage of one: the turn's seq. Otherwise 0."""
    is_fact: bool
    length: int
    information: float
    labelled: bool
    """Whether it has a speaker."""
    asks: bool
    marks: Sequence[Sequence[int]]
    """Why it is outdated: the seqs of a fact that it says, and of what replaces that, or 0."""
    terms: frozenset[str]
    """Those of its terms that the question is concerned with."""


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
    return float(np.log1p((max(total - frequency, 0) + 0.5) / (frequency + 0.5)))


def scores(strength: Column) -> list[float]:
    """Strengths, in the same order, on a scale from 0 to 1."""
    return list((-np.expm1(-strength)).tolist())


def owners(candidates: Sequence[Candidate]) -> NDArray[np.intp]:
    """For each candidate, the row of the turn that it shares a slot with, or else its own."""
    rows = {each.seq: row for row, each in enumerate(candidates) if each.eligible}
    return np.array([rows.get(each.part_of, row) for row, each in enumerate(candidates)], np.intp)


class Ranker:
    """`frequencies` says in how many of about `total` memories each of the question's terms occurs."""

    def __init__(
        self,
        question: Question,
        candidates: Sequence[Candidate],
        frequencies: Mapping[str, int],
        total: int,
        now: datetime,
    ) -> None:
        self._question = question
        self._candidates = candidates
        self._frequencies = frequencies
        self._total = total
        self._now = now
        self._columns = dict(zip(Candidate._fields, zip(*candidates, strict=True), strict=True))
        self._arrays: dict[str, Column] = {}
        self._holders: dict[str, Column] = defaultdict(lambda: np.zeros(len(candidates)))
        for row, held in enumerate(self._columns["terms"]):
            for term in held:
                self._holders[term][row] = 1
        self._owners = owners(candidates)
        self._in_session = (self._column("thread") > 0) & (self._column("turn") > 0)

    def rank(self, clause: Clause, similarity: Column, *, plain: bool = False) -> Ranking:
        """`similarity` is NaN where a vector is lacking. `plain` judges by the text alone."""
        bm25, coverage = self._keywords(clause)
        similarity = np.where(np.isnan(similarity), 0.7 * coverage, similarity)
        # The default model reads other scripts poorly.
        keywords = KEYWORDS * (1 if self._question.latin else 4) * bm25 + MENTION * self._mentions()
        wanted = self._question.identifiers.intersection(clause.terms)
        exact = IDENTIFIER * sum((self._has(term) / len(wanted) for term in wanted), np.zeros(len(bm25)))
        own = similarity.clip(min=0) + keywords
        parts = {"similarity": similarity, "keywords": keywords, "identifier": exact}
        match = similarity + 0.25 * coverage + exact
        if plain:
            return Ranking(parts, own + exact, match, own)
        best = own.copy()
        np.maximum.at(best, self._owners, own)
        parts["facts"] = LENT_BY_FACT * (best - own)
        parts["context"] = self._context((own + parts["facts"] - CHANCE_MATCH).clip(min=0))
        parts["date"] = DATE * dates.nearness(
            self._column("at"), self._has(terms.TELLS_WHEN), self._question.periods
        )
        fit, standing = self._fit(), self._standing()
        weight = np.prod([*fit.values()], axis=0) * np.prod([*standing.values()], axis=0).clip(min=FLOOR)
        strength = (own + parts["facts"] + exact + parts["context"] + parts["date"]) * weight
        return Ranking(parts | fit | standing, strength, match, own)

    def _column(self, name: str) -> Column:
        if name not in self._arrays:
            self._arrays[name] = np.array(self._columns[name], np.float64)
        return self._arrays[name]

    def _has(self, term: str) -> Column:
        return self._holders[term] if term in self._holders else np.zeros(len(self._candidates))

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
        lengths = (self._column("length") / TYPICAL_LENGTH).clip(max=5)
        bm25 = (
            (held / max(findable, 1.5 * rarity(1, self._total))).clip(max=1) * 2.2 / (1.84 + 0.36 * lengths)
        )
        return bm25, held / (asked or 1)

    def _mentions(self) -> Column:
        if not self._question.speakers:
            return np.zeros(len(self._candidates))
        named = np.max([self._has(stem) for stem in terms.stems(list(self._question.speakers))], axis=0)
        return np.asarray(named * (1 - self._column("labelled")) * (1 - self._column("summary")))

    def _context(self, match: Column) -> Column:
        context = match * OWN_CONTEXT * (1 - self._column("summary"))
        turns = np.flatnonzero(self._in_session)
        if not len(turns):
            return context
        _, session = np.unique(self._column("thread")[turns], return_inverse=True)
        place = (session << 32) + self._column("turn")[turns].astype(np.int64)
        order = np.argsort(place)
        turns, session, place = turns[order], session[order], place[order]
        lent, asks = match[turns], self._column("asks")[turns]
        best = np.zeros(len(turns))
        np.maximum.at(best, session, lent)
        received = LENT_TO_SESSION * best[session]
        for step, share in LENT.items():
            lender = np.searchsorted(place, place - step).clip(max=len(place) - 1)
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
                said + self._mentions(), 1, np.where(self._column("labelled"), OTHER_SPEAKER, NO_SPEAKER)
            )
        if not self._question.about_assistant:
            speaker = speaker * (1 - (1 - ASSISTANT) * self._has(terms.BY_ASSISTANT))
        tells = SMALL_TALK + (1 - SMALL_TALK) * np.sqrt(self._column("information"))
        return {
            "speaker": speaker,
            "information": np.where(self._in_session, tells, 1),
            "timing": ones + (TELLS_WHEN - 1) * self._question.asks_when * self._has(terms.TELLS_WHEN),
        }

    def _standing(self) -> dict[str, Column]:
        """Factors that no query changes. They settle near ties, and cannot bury the only answer."""
        age_days = (self._now.timestamp() - self._column("at")).clip(min=0) / dates.DAY_SECONDS
        helped, misled = self._column("helped"), self._column("misled")
        return {
            "recency": 0.95 + 0.05 * 0.5 ** (age_days / HALF_LIFE_DAYS),
            "importance": 1 + 0.2 * (self._column("importance") - 0.5),
            "confidence": 1 + 0.15 * (self._column("confidence") - 0.7),
            "feedback": 1 + 0.15 * (helped - misled) / (helped + misled + 2),
            "stale": 1 - 0.2 * self._column("stale"),
        }
