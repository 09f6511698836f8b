"""Seeded, distinct texts and queries, made from the statements that the change detector was trained on."""

import json
import random
import re
from collections.abc import Iterable
from pathlib import Path

_DATA = Path(__file__).parents[2] / "training" / "data" / "train"
_OPENINGS = ("What do we know about", "Anything on", "Remind me about", "What was said about")


class Texts:
    def __init__(self, seed: int = 7, taken: Iterable[str] = ()) -> None:
        rows = [
            json.loads(line)
            for path in sorted(_DATA.glob("*.jsonl"))
            for line in path.read_text().splitlines()
        ]
        self._statements = sorted({row[side] for row in rows for side in ("old", "new")})
        self._words = sorted(
            {word for each in self._statements for word in re.findall(r"\b[a-z]{5,}\b", each)}
        )
        self._random = random.Random(seed)
        self._used = set(taken)

    def memories(self, count: int) -> list[str]:
        pick = self._random.choice
        return [
            self._fresh(lambda: f"{pick(self._statements)} Re {pick(self._words)}.") for _ in range(count)
        ]

    def query(self, stored: list[str]) -> str:
        """A question in a few words of one of the stored texts. None is asked twice."""

        def make() -> str:
            words = re.findall(r"\w{4,}", self._random.choice(stored))
            chosen = sorted(self._random.sample(range(len(words)), min(4, len(words))))
            return f"{self._random.choice(_OPENINGS)} {' '.join(words[at] for at in chosen)}?"

        return self._fresh(make)

    def _fresh(self, make) -> str:
        for _ in range(1_000):
            if (text := make()) not in self._used:
                self._used.add(text)
                return text
        raise SystemExit("The scopes are too small to give distinct queries. Raise --scope-size.")
