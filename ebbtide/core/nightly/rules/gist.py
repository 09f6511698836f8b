"""Whether two statements differ in nothing but filler."""

import re

from ebbtide.domain import terms

MAX_FILLER = 4
_MAX_CHARS = 1_000

# Symbols count as words, since "x > 3" is not "x < 3". So does a mark inside a word, as in "1.5".
_TOKEN = re.compile(r"\w+(?:['.,:]\w+)*|[^\w\s.,!;]")
_FILLER = frozenset(["the", "really", "truly", "definitely", "actually", "honestly"])


def same(one: str, other: str) -> bool:
    return _words(one) == _words(other)


def terms_of(text: str) -> list[str]:
    """Keywords that every statement with the same gist has. There are none for a long text."""
    return [] if len(text) > _MAX_CHARS else terms.keywords(" ".join(_words(text)))


def _words(text: str) -> list[str]:
    """Case is kept past the first letter: a name or a password is not the same in another case."""
    words = _TOKEN.findall(text.replace("’", "'"))
    negated = any(word in ("not", "never") or word.endswith("n't") for word in words)
    words = [word for word in words if word.lower() not in (("the",) if negated else _FILLER)]
    if len(words) > 2 and words[0].lower() == "user" and words[1].islower():
        words = words[1:]
    return [word[:1].lower() + word[1:] for word in words[:1]] + words[1:]
