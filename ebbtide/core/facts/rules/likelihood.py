"""Which earlier facts are likeliest to be replaced by a fact from a turn, or by the turn as a whole."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.facts.rules.claim import Claim
from ebbtide.domain import attributes, terms

# How many are compared, and how likely each must be. Each costs one run of the detector.
MOST, LEAST_LIKELY = 2, 0.33
MAX_GAP = 0.35

# The weights of three cosines: fact and fact, turn and turn, and the old fact and the new turn.
FACTS, TURNS, FACT_AND_TURN = 0.4, 0.4, 0.6
SAME_ATTRIBUTE = 0.2
SAME_OTHER_PERSON = 0.1
WHICH_NAMED = 0.12
VALUE_NAMED = 0.2
ALREADY_OUTDATED = -0.15


class Vectors(NamedTuple):
    """Of unit length. What was drawn from no turn is its own."""

    own: NDArray[np.float64]
    turn: NDArray[np.float64]


def choose(new: Claim, others: Iterable[Claim], vectors: Mapping[UUID, Vectors]) -> list[Claim]:
    """Those to show the detector, likeliest first. One member speaks for a group of duplicates."""
    said = set(terms.keywords(new.said or new.text))
    likelihood = {
        old: _similarity(vectors[old.id], vectors[new.id]) + _agreement(old, new, said)
        for old in others
        if old.id in vectors
        and _may_conflict(*((old, new) if old.order < new.order or new.is_turn else (new, old)))
    }
    best: dict[UUID, Claim] = {}
    for old in sorted(likelihood, key=lambda each: (-likelihood[each], -each.seq)):
        best.setdefault(old.group, old)
    least = max(LEAST_LIKELY, max(likelihood.values(), default=0) - MAX_GAP)
    return [old for old in best.values() if likelihood[old] >= least or old.shares_slot(new)][:MOST]


def _may_conflict(old: Claim, new: Claim) -> bool:
    if new.is_turn:
        return old.from_chat and not old.outdated
    if not (old.from_chat and new.from_chat):
        return True
    # What is said of someone else never changes a fact about the speaker. The other way round is left to the
    # detector, since the tagger often misses who a turn is about.
    return old.text != new.text and (new.subject == new.speaker or old.subject != old.speaker)


def _similarity(old: Vectors, new: Vectors) -> float:
    return float(FACTS * old.own @ new.own + TURNS * old.turn @ new.turn + FACT_AND_TURN * old.own @ new.turn)


def _agreement(old: Claim, new: Claim, said: set[str]) -> float:
    def share(words: str) -> float:
        found = terms.keywords(words)
        return len(said.intersection(found)) / len(found) if found else 0

    return (
        SAME_ATTRIBUTE * (old.attribute_name == new.attribute_name not in ("", attributes.OTHER))
        + SAME_OTHER_PERSON * (old.subject == new.subject != new.speaker)
        + WHICH_NAMED * share((old.attribute or "").partition(":")[2])
        + VALUE_NAMED * (share(old.value or "") == 1)
        + ALREADY_OUTDATED * old.outdated
    )
