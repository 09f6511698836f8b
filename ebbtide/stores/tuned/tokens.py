"""Text as the tuned models read it, in training and at run time alike."""

import re
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

WINDOW_TOKENS = 256
MARKS = 4
_START, _SEPARATOR = 1, 2
_QUESTION_TOKENS = 20
_WORD_TOKENS = 8
_WORD = re.compile(r"['’]s\b|[$€£]?\w+(?:[-./@+]\w+|[,:]\d+|['’](?!s\b)\w+)*[%+#]*|\S")


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    marks: list[int]
    """For each token: 2 in the second text, plus 1 if it is in both statements of a pair."""


@dataclass(frozen=True)
class Word:
    in_question: bool
    start: int
    end: int
    tokens: range


class Vocabulary:
    def __init__(self, file: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(file)).compile()

    def pair(self, old: str, new: str) -> Tokens:
        first, second = self._ids(old), self._ids(new)
        shared = set(first) & set(second)
        return Tokens(
            ids=[_START, *first, _SEPARATOR, *second, _SEPARATOR],
            marks=[0, *(0 + (t in shared) for t in first), 0, *(2 + (t in shared) for t in second), 2],
        )

    def turn(self, question: str, text: str) -> tuple[Tokens, list[Word]]:
        """A turn after the question that it may answer, each cut to fit, and where their words stand."""
        ids, marks, words = [_START], [0], []
        for part, mark, room in ((question, 0, _QUESTION_TOKENS), (text, 2, WINDOW_TOKENS - 1)):
            for match in _WORD.finditer(part):
                joined = bool(part[match.start() - 1 : match.start()].strip())
                # The tokenizer gives no offsets, and takes a space to come before whatever it is given.
                found = (self._ids(f"|{match[0]}")[1:] if joined else self._ids(match[0]))[:_WORD_TOKENS]
                if len(ids) + len(found) > room:
                    break
                if found:
                    words.append(Word(not mark, *match.span(), range(len(ids), len(ids) + len(found))))
                    ids += found
            ids.append(_SEPARATOR)
            marks += [mark] * (len(ids) - len(marks))
        return Tokens(ids, marks), words

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
