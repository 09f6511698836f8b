"""A pair of statements as the change detector reads it, in training and at run time alike."""

from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

WINDOW_TOKENS = 256
MARKS = 4
_START, _SEPARATOR = 1, 2


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    marks: list[int]
    """For each token: 2 in the newer statement, plus 1 if the other statement has it too."""


class PairTokenizer:
    def __init__(self, file: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(file)).compile()

    def __call__(self, old: str, new: str) -> Tokens:
        first, second = (self._tokenizer.encode(text, add_special_tokens=False).ids for text in (old, new))
        shared = set(first) & set(second)
        return Tokens(
            ids=[_START, *first, _SEPARATOR, *second, _SEPARATOR],
            marks=[0, *(0 + (t in shared) for t in first), 0, *(2 + (t in shared) for t in second), 2],
        )
