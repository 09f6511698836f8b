"""The change detector: a small cross-encoder that says whether one statement replaces another."""

from collections.abc import Iterable
from pathlib import Path

from ebbtide.domain.detection import DUPLICATE_THRESHOLD, Score, Thresholds
from ebbtide.domain.wording import same_text
from ebbtide.settings import Settings
from ebbtide.stores.tuned.model import Model
from ebbtide.stores.tuned.tokens import WINDOW_TOKENS

SHIPPED = Path(__file__).with_name("detector_model")

# More than the model's window can hold of any prose, and so a bound on the time spent finding that out.
MAX_PAIR_CHARS = 4_000


class Detector(Model):
    def __init__(self, settings: Settings, folder: Path = SHIPPED) -> None:
        super().__init__(settings, folder)
        self.thresholds = Thresholds(**self._card["thresholds"])

    def score(self, pairs: Iterable[tuple[str, str]]) -> list[Score | None]:
        """Score (older, newer) pairs. One that does not fit the model's window gets None."""
        return [self._score(old, new) for old, new in pairs]

    def _score(self, old: str, new: str) -> Score | None:
        if same_text(old, new):
            return Score(replaces=0.0, duplicate=1.0)
        if len(old) + len(new) > MAX_PAIR_CHARS:
            return None
        network = self.load()
        tokens = network.vocabulary.pair(old, new)
        if len(tokens.ids) > WINDOW_TOKENS:
            return None
        replaces, duplicate, _ = network.run(tokens)[0].tolist()
        if duplicate >= DUPLICATE_THRESHOLD:
            duplicate = min(duplicate, float(network.run(network.vocabulary.pair(new, old))[0][1]))
        return Score(replaces, duplicate, network.is_english(old) and network.is_english(new))
