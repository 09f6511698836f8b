"""The fact tagger: marks the words of a turn that state a value, so it cannot give one that was not said."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ebbtide.domain.attributes import ATTRIBUTES, NEED_WHICH, OTHER
from ebbtide.domain.tags import MOODS, Tag
from ebbtide.settings import Settings
from ebbtide.stores.tuned.model import Model
from ebbtide.stores.tuned.probe import Probe
from ebbtide.stores.tuned.tokens import Word

if TYPE_CHECKING:
    from ebbtide.stores.tuned.network import Network

SHIPPED = Path(__file__).with_name("tagger_model")

OUTSIDE, BEGINS, CONTINUES = range(3)
# Under a half, because a missed fact can never be closed, while a needless one shares its turn's slot.
MIN_IN_VALUE = 0.3
MAX_POINTED_WORDS = 7
TAGGER_WEIGHT, PROBE_WEIGHT = 0.5, 0.7
# Under this the attribute is wrong more often than not, and words of the turn name the value better.
MIN_SURENESS = 0.55

_PUNCTUATION = frozenset(".,;:!?")
_NAMES = list(ATTRIBUTES)


class Tagger(Model):
    def __init__(self, settings: Settings, folder: Path = SHIPPED) -> None:
        super().__init__(settings, folder)
        self._probe = Probe(settings, folder)

    def _open(self) -> "Network":
        self._probe.logits("", "ready", "")
        return super()._open()

    def tag(self, text: str, question: str = "") -> list[Tag]:
        """The values in a few sentences of English. `question` is what the speaker was just asked."""
        network = self.load()
        if not network.is_english(text):
            return []
        tokens, words = network.vocabulary.turn(question, text)
        places, attributes, moods, pointers = network.run(tokens)

        def quote(span: list[Word]) -> str:
            return (question if span[0].in_question else text)[span[0].start : span[-1].end] if span else ""

        tags = []
        for span in _values([word for word in words if not word.in_question], places):
            rows = slice(span[0].tokens.start, span[-1].tokens.stop)
            probed = self._probe.logits(text[: span[0].start], quote(span), text[span[-1].end :])
            odds = attributes[rows].mean(0) ** TAGGER_WEIGHT * np.exp(PROBE_WEIGHT * probed)
            shares = odds / odds.sum()
            attribute = _NAMES[shares.argmax()] if shares.max() >= MIN_SURENESS else OTHER
            edges = pointers[:, rows].mean(1)
            others = [word for word in words if word not in span and quote([word]) not in _PUNCTUATION]
            most_doubt = 0.98 if attribute in NEED_WHICH else 0.5
            who = _pointed(others, edges[2], edges[3], 0.5)
            which = _pointed([word for word in others if word not in who], edges[0], edges[1], most_doubt)
            mood = MOODS[moods[rows].sum(0).argmax()]
            asked = any(word.in_question for word in which + who)
            tags.append(
                Tag(quote(span), attribute, mood, quote(which), quote(who), asked, float(shares.max()))
            )
        return tags


def _values(words: list[Word], places: NDArray[np.float64]) -> Iterator[list[Word]]:
    span: list[Word] = []
    for word in words:
        place = places[word.tokens].mean(0)
        inside = 1 - place[OUTSIDE] >= MIN_IN_VALUE
        if span and not (inside and place[CONTINUES] > place[BEGINS] / 2):
            yield span
            span = []
        if inside:
            span.append(word)
    if span:
        yield span


def _pointed(
    words: list[Word], starts: NDArray[np.float64], ends: NDArray[np.float64], most_doubt: float
) -> list[Word]:
    """The likeliest run of words. The model points at the opening token to say that there is none."""
    if (starts[0] + ends[0]) / 2 > most_doubt:
        return []
    best: list[Word] = []
    highest = 0.0
    for at, first in enumerate(words):
        for length, last in enumerate(words[at : at + MAX_POINTED_WORDS], 1):
            if length > 1 and words[at + length - 2].tokens.stop != last.tokens.start:
                break
            if (score := starts[first.tokens.start] * ends[last.tokens.start]) > highest:
                best, highest = words[at : at + length], score
    return best
