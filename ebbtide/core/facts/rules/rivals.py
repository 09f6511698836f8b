"""Which earlier facts a fact from a turn, or a turn with no fact, may replace."""

from collections.abc import Iterable

from ebbtide.core.facts.rules.claim import Claim
from ebbtide.domain import attributes, terms

# Each costs one run of the detector.
MAX_RIVALS = 3
MAX_RIVALS_OF_A_TURN = 1
MAX_TURN_CHARS = 400

# All in units of cosine similarity.
SAME_ATTRIBUTE = 0.25
SAME_WORDS = 0.2
VALUE_NAMED = 0.25
ALREADY_OUTDATED = -0.1
MIN_PROMISE = 0.5
MIN_PROMISE_OF_A_TURN = 0.35
MAX_GAP = 0.3


def choose(new: Claim, others: Iterable[tuple[Claim, float]]) -> list[Claim]:
    """Of claims with their cosine similarity to the new one, those to show the detector, likeliest first."""
    if new.is_turn and len(new.text) > MAX_TURN_CHARS:
        return []
    promise = {old: cosine + _bonus(old, new) for old, cosine in others if _may_conflict(old, new)}
    most, least = (MAX_RIVALS_OF_A_TURN, MIN_PROMISE_OF_A_TURN) if new.is_turn else (MAX_RIVALS, MIN_PROMISE)
    best = sorted(promise, key=lambda old: (-promise[old], -old.seq))[:most]
    near = max(least, promise[best[0]] - MAX_GAP) if best else least
    return [old for old in best if promise[old] >= near or _same_slot(old, new)]


def _may_conflict(old: Claim, new: Claim) -> bool:
    if new.is_turn:
        return old.from_chat and not old.outdated
    if not old.from_chat:
        return True
    # What is said of someone else never changes a fact about the speaker, nor the other way round.
    return (old.subject == old.speaker) == (new.subject == new.speaker) and old.text != new.text


def _same_slot(old: Claim, new: Claim) -> bool:
    name = attributes.base(new.attribute or "")
    alike = (old.subject, attributes.base(old.attribute or "")) == (new.subject, name)
    return alike and name in attributes.ATTRIBUTES and attributes.ATTRIBUTES[name].single


def _bonus(old: Claim, new: Claim) -> float:
    said = set(terms.keywords(new.wording))
    name, _, which = (old.attribute or "").partition(":")

    def share(words: str) -> float:
        found = terms.keywords(words)
        return len(said.intersection(found)) / len(found) if found else 0

    return (
        SAME_ATTRIBUTE * (name == attributes.base(new.attribute or "-"))
        + SAME_WORDS * share(which)
        + VALUE_NAMED * (share(old.value or "") == 1)
        + ALREADY_OUTDATED * old.outdated
    )
