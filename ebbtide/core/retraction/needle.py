"""The string that `containing=` looks for. It is compared in this process, and no store is ever sent it."""

import json
import unicodedata
from collections.abc import Iterator
from typing import Any

import regex

from ebbtide.domain.checks import Text, checked
from ebbtide.errors import InvalidInput

_SHORTEST = 4
_COUNTS_TWICE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}]")


class Needle:
    def __init__(self, containing: str) -> None:
        text = checked("containing", Text, containing)
        letters = "".join(unicodedata.normalize("NFKC", text).split())
        if len(letters) + len(_COUNTS_TWICE.findall(letters)) < _SHORTEST:
            raise InvalidInput(
                "`containing` needs at least four characters, or two in Chinese, Japanese or Korean."
            )
        self._folded = _fold(text)

    def is_in(self, *texts: str | None) -> bool:
        return any(self._folded in _fold(text) for text in texts if text)

    def is_in_json(self, written: str | None) -> bool:
        """In a name, string or number of it. JSON's own quotes and escapes neither hide it nor match."""
        if written in (None, "{}"):
            return False
        return self.is_in(*_strings(json.loads(written or "", parse_int=str, parse_float=str)))


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
    # Turkish has an i with a dot and one without, and folding pairs neither with its capital.
    return folded.replace("i\u0307", "i").replace("\u0131", "i")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from value
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)
