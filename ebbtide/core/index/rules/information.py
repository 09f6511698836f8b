"""How much a turn of a conversation tells, once its neighbours and its vector are known."""

import json
import math
import re
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ebbtide.domain import terms

# In the units of `terms.particulars`, about one for each new word.
ANSWERS = 5
DRAWS_REACTION = 5
TELLS_WHEN = 3
OPENS = 2
ASKS = -1.5
SCALE = 16

REACTION_CHARS = 60
_REACTION = re.compile(r"wow|congrat|sorry|that['’]s|sounds|oh no|what a", re.IGNORECASE)


class Turn(NamedTuple):
    text: str
    place: int
    follows_question: bool
    reply: str


def points(turn: Turn) -> float:
    analysis = terms.analyse(turn.text)
    return (
        analysis.particulars
        + ANSWERS * turn.follows_question
        + DRAWS_REACTION * bool(_REACTION.search(turn.reply[:REACTION_CHARS]))
        + TELLS_WHEN * (terms.TELLS_WHEN in analysis.terms)
        + OPENS * (turn.place <= 2)
        + ASKS * analysis.asks
    )


def information(turn: Turn, model: str, vector: bytes | None) -> float:
    """From 0 to 1. The vector counts only if it is of the model that the probe was fitted to."""
    total = points(turn)
    fitted_to, direction, offset = _probe()
    if model == fitted_to and vector and len(vector) == len(direction):
        values = np.frombuffer(vector, np.int8).astype(np.float64)
        total += float(values @ direction) / max(float(np.linalg.norm(values)), 1) + offset
    return 1 - math.exp(-np.logaddexp(0, total) / SCALE)


@cache
def _probe() -> tuple[str, NDArray[np.float64], float]:
    """The direction from pleasantries towards news. `python -m benchmarks.recall.fit_probe` writes it."""
    probe = json.loads(resources.files(__package__).joinpath("information_probe.json").read_text())
    return probe["model"], np.array(probe["direction"]), probe["offset"]
