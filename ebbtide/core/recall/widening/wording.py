"""The names in a text, and a candidate's reason in words."""

from collections.abc import Callable, Iterable

import regex

from ebbtide.core.recall.widening.rules import Candidate
from ebbtide.domain import terms

READ_CHARS = 2_000

_NAME = regex.compile(r"(?<=[\p{L}\d,] )\p{Lu}\w+")
_WORD = regex.compile(r"\w+(?:[-./:@]\w+)*")
_REASONS = {
    "match": "matches the topic",
    "similar": "is like other candidates",
    "words": "shares a rare word with another candidate",
    "context": "was said next to another candidate",
    "lineage": "is a source, derivative or version of another candidate",
}


def names(text: str) -> list[str]:
    """The terms of the words that have a capital within a sentence."""
    return terms.keywords(" ".join(_NAME.findall(text)))


def reason(candidate: Candidate, text: str, hashed: Callable[[Iterable[str]], list[int]]) -> str:
    """It quotes nothing but the candidate's own text."""
    if candidate.ground == "words":
        for word in dict.fromkeys(_WORD.findall(text[:READ_CHARS])):
            if candidate.shared in hashed(terms.keywords(word)[:1]):
                return f'shares "{word}" with another candidate'
    return _REASONS[candidate.ground]
