"""Cutting a turn into pieces that a model can read whole."""

import re

# About what the default embedder reads of a text.
LONG_CHARS = 1_000
PASSAGE_CHARS = 600

_BREAKS = [re.compile(each) for each in (r"(?<=[.!?])\s+|(?<=[。？！\n])", r"\s+")]
_QUESTION = re.compile(r"[^.!?\n]*\?(?=[^.!?]*[.!]?\s*$)")
_QUESTION_CHARS = 300


def split(text: str, most_chars: int) -> list[str]:
    """Pieces in order, each ending with a sentence if one ends in it, or else with a word."""
    pieces = []
    start = 0
    while len(text) - start > most_chars:
        ends = (match.end() for each in _BREAKS for match in _last_first(each, text, start, most_chars))
        end = next(ends, start + most_chars)
        pieces.append(text[start:end].strip())
        start = end
    return [piece for piece in (*pieces, text[start:].strip()) if piece]


def closing_question(text: str) -> str:
    """The question that a turn ends with, if it is its last sentence or the one before."""
    found = _QUESTION.search(text[-_QUESTION_CHARS:])
    return found[0].strip() if found else ""


def _last_first(pattern: re.Pattern[str], text: str, start: int, most_chars: int) -> list[re.Match[str]]:
    return list(pattern.finditer(text, start + 1, start + most_chars))[::-1]
