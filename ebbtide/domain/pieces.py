"""Cutting a turn into pieces that a model can read whole."""

import re

# About what the default embedder reads of a text.
LONG_CHARS = 1_000
PASSAGE_CHARS = 600

_BREAKS = [re.compile(each) for each in (r"(?<=[.!?])\s+|(?<=[。？！\n])", r"\s+")]
_CLAUSE_END = re.compile(r"(?<=[.!?;,])(?<![DM]r\.)(?<!Mrs\.)\s+|\n+|\s+(?=(?:but|while|because) )")
_MIN_CLAUSE_WORDS = 5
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


def clauses(text: str) -> list[str]:
    """Its sentences and their parts. One that is too short to say anything stays with the next."""
    spans: list[list[int]] = []
    start = 0
    for end, following in [*(match.span() for match in _CLAUSE_END.finditer(text)), (len(text), len(text))]:
        if len(text[start:end].split()) >= _MIN_CLAUSE_WORDS or text[end - 1 : end] in ".!?":
            spans.append([start, end])
            start = following
    if spans and start < len(text):
        spans[-1][1] = len(text)
    return [text[start:end].strip(" ,;") for start, end in spans]


def closing_question(text: str) -> str:
    """The question that a turn ends with, if it is its last sentence or the one before."""
    found = _QUESTION.search(text[-_QUESTION_CHARS:])
    return found[0].strip() if found else ""


def _last_first(pattern: re.Pattern[str], text: str, start: int, most_chars: int) -> list[re.Match[str]]:
    return list(pattern.finditer(text, start + 1, start + most_chars))[::-1]
