"""What a newer statement does to an older one, given the change detector's scores."""

import math
from collections.abc import Iterable
from enum import StrEnum
from typing import TypeVar

from ebbtide.core.facts.rules.claim import Claim
from ebbtide.domain import attributes
from ebbtide.domain.detection import DUPLICATE_THRESHOLD, Score, Thresholds
from ebbtide.domain.wording import same_particulars, same_text

T = TypeVar("T")

# Each neighbour costs one run of the model, and is one more true fact that could be closed by mistake.
MAX_NEIGHBOURS = 4
MIN_SIMILARITY = 0.15
MAX_SIMILARITY_GAP = 0.3
# Or a near-literal repeat among the neighbours would hide the fact that has changed.
ALWAYS_SCORED_SIMILARITY = 0.45
# Stricter than for written facts, since the tagger adds mistakes of its own and a mark does nearly as well.
CLOSE_IN_CHAT = 0.98
# Lower than that, since a wrong mark hides nothing. Where one value at a time is the rule, little doubt will do.
MARK, MARK_BY_TURN, MARK_IN_SAME_SLOT = 0.9, 0.8, 0.03


class Verdict(StrEnum):
    REPLACES = "replaces"
    UNSURE = "unsure"
    DUPLICATE = "duplicate"
    COEXISTS = "coexists"


def worth_scoring(neighbours: Iterable[tuple[T, float]]) -> list[T]:
    """Of memories with their cosine similarity to a new one, those to show the model, nearest first."""
    nearest = sorted(neighbours, key=lambda neighbour: -neighbour[1])[:MAX_NEIGHBOURS]
    if not nearest:
        return []
    floor = min(max(MIN_SIMILARITY, nearest[0][1] - MAX_SIMILARITY_GAP), ALWAYS_SCORED_SIMILARITY)
    return [memory for memory, similarity in nearest if similarity >= floor]


def thresholds_for(old: Claim, new: Claim, calibrated: Thresholds) -> Thresholds:
    """In chat, `unsure` marks the older fact. Closing needs the same subject and a known, equal attribute."""
    if not (old.from_chat or new.from_chat):
        return calibrated
    if new.is_turn:
        return Thresholds(math.inf, MARK_BY_TURN)
    if attributes.OTHER in (old.attribute_name, new.attribute_name):
        return Thresholds(math.inf, MARK)
    close, unsure = calibrated.close, calibrated.unsure
    if old.from_chat and new.from_chat:
        alike = (old.subject, old.attribute_name) == (new.subject, new.attribute_name)
        close = max(close, CLOSE_IN_CHAT) if alike else math.inf
        unsure = MARK_IN_SAME_SLOT if old.shares_slot(new) else MARK
    return Thresholds(close, unsure)


def decide(old: str, new: str, score: Score | None, thresholds: Thresholds) -> Verdict:
    """`score` is None for a pair too long for the model, where only a literal repeat is recognised."""
    if same_text(old, new):
        return Verdict.DUPLICATE
    if score is None:
        return Verdict.COEXISTS
    if not score.known_language:
        return Verdict.UNSURE if score.replaces >= thresholds.close else Verdict.COEXISTS
    if score.replaces >= thresholds.close:
        return Verdict.REPLACES
    if score.replaces >= thresholds.unsure:
        return Verdict.UNSURE
    if score.duplicate >= DUPLICATE_THRESHOLD and same_particulars(old, new):
        return Verdict.DUPLICATE
    return Verdict.COEXISTS
