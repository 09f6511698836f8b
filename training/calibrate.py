"""Sets the thresholds on pairs that share one scope, where each write meets several neighbours."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ebbtide.core.facts.rules.verdicts import worth_scoring
from ebbtide.domain.detection import Thresholds
from ebbtide.stores.embedder import Embedder
from ebbtide.stores.tuned.detector import Detector
from training.mining import unit_vectors
from training.pairs import Pair

log = logging.getLogger(__name__)

# Shares of the statements that stay true. The first is under the 1% aimed at, to leave room for chance.
WRONGLY_CLOSED = 0.005
WRONGLY_CONTESTED = 0.03
MIN_CLOSE, MIN_UNSURE = 0.9, 0.3


@dataclass(frozen=True)
class Meeting:
    """Two statements by their place in the scope, and the score for the later replacing the earlier."""

    old: int
    new: int
    replaces: float


def meetings(pairs: list[Pair], embedder: Embedder, detector: Detector) -> list[Meeting]:
    """Write every older statement, then every newer one, and score what the product would."""
    texts = [pair.old for pair in pairs] + [pair.new for pair in pairs]
    vectors = unit_vectors(embedder, texts)
    met = [
        (old, new)
        for new, vector in enumerate(vectors)
        for old in worth_scoring(enumerate((vectors[:new] @ vector).tolist()))
    ]
    with ThreadPoolExecutor(2) as threads:
        scores = threads.map(lambda m: detector.score([(texts[m[0]], texts[m[1]])])[0], met)
        return [Meeting(*m, s.replaces) for m, s in zip(met, scores, strict=True) if s and s.known_language]


def calibrate(pairs: list[Pair], met: list[Meeting]) -> Thresholds:
    highest = np.zeros(2 * len(pairs))
    for meeting in met:
        highest[meeting.old] = max(highest[meeting.old], meeting.replaces)
    changed = np.array([pair.label == "replaces" for pair in pairs] + [False] * len(pairs))
    close = max(MIN_CLOSE, round(float(np.quantile(highest[~changed], 1 - WRONGLY_CLOSED)), 4))
    unsure = max(MIN_UNSURE, round(float(np.quantile(highest[~changed], 1 - WRONGLY_CONTESTED)), 4))
    for threshold in sorted({unsure, close, 0.5, 0.9, 0.99}):
        found, wrong = (100 * (highest[which] >= threshold).mean() for which in (changed, ~changed))
        log.info("at %.4f: %.1f%% of changes, %.1f%% of true statements", threshold, found, wrong)
    return Thresholds(close, min(unsure, close))
