"""Checks on the words of two statements, which a model's opinion cannot overrule."""

import re

_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)?[+#]*")
_FIGURE = re.compile(r"[$€£¥%<>]|(?<![\w)])-(?=\d)|\d+(?:[.:]\d+)*")
_LITERAL = re.compile(r"\w+(?:[./@_]+[^\W\d]\w*)+|[^\W\d]+-?\d\w*")
_SENTENCE_END = re.compile(r"[.!?:;]\s+")
_LABEL = re.compile(r"\s*([^\s:：]{1,40}(?: [^\s:：]{1,40})?)(?::\s|：)")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")

_NUMBERS = {
    word: str(number)
    for number, word in enumerate(
        (
            "zero",
            "one",
            "two",
            "three",
            "four",
            "five",
            "six",
            "seven",
            "eight",
            "nine",
            "ten",
            "eleven",
            "twelve",
        )
    )
}
_LARGE_NUMBER = re.compile(
    r"(thir|four|for|fif|six|seven|eigh|nine|twen)(teen|ty)|hundred|thousand|[mb]illion"
)
_DENIAL = re.compile(
    r"not|no|never|none|nothing|nobody|neither|cannot|without|\w+n['’]t|(do|does|did|is|ca)nt"
)
_NEGATION = re.compile(_DENIAL.pattern + r"|(dislike|hate|detest|loathe|avoid)[sd]?")
_CLAUSE_END = re.compile(r"[.!?:;,](?:\s+|$)|\n|\s(?:but|and|so|because|[-–—])\s")
_OPENER = re.compile(
    r"i|my|we|our|user|the|an?|it|its|this|that|there|in|on|at|for|to|by|when|if|as|all|every|each|no|never"
    r"|always|please|just|so|yes|yeah|well|oh|ok|do|don['’]t|really|honestly|definitely|basically|actually"
)


def same_text(one: str, other: str) -> bool:
    """Equal but for spacing, a final full stop and the case of the first letter."""

    def plain(text: str) -> str:
        text = " ".join(text.split()).removesuffix(".")
        return text[:1].lower() + text[1:]

    return plain(one) == plain(other)


def same_particulars(one: str, other: str) -> bool:
    """Whether both have the same speaker, names, figures and negations. When in doubt, they do not."""
    first, second = _words(one), _words(other)
    names, other_names = _names(one), _names(other)
    roles_swapped = sorted(first) == sorted(second) and names != other_names
    labels = {found[1].casefold() for found in map(_LABEL.match, (one, other)) if found}
    return (
        len(labels) < 2
        and set(names) <= set(second)
        and set(other_names) <= set(first)
        and not (roles_swapped and set(names) == set(other_names))
        and set(_LITERAL.findall(one)) == set(_LITERAL.findall(other))
        and _figures(one) == _figures(other)
        and _negations(first) == _negations(second)
    )


def clauses(text: str) -> list[str]:
    return _CLAUSE_END.split(text)


def is_negative(text: str) -> bool:
    """Whether it denies or dislikes something."""
    return _negations(_words(text)) > 0


def denies(text: str, words: str) -> bool:
    """Whether a "not" or the like comes before the words, in each clause that has them."""
    openings = text.split(words)[:-1]
    return all(any(map(_DENIAL.fullmatch, _words(clauses(opening)[-1]))) for opening in openings)


def _stem(word: str) -> str:
    return re.sub(r"['’](s|m|ve|d|ll|re)$", "", word.lower())


def _words(text: str) -> list[str]:
    return [_stem(word) for word in _WORD.findall(text)]


def _names(text: str) -> list[str]:
    names = []
    for sentence in _SENTENCE_END.split(text):
        for place, word in enumerate(_WORD.findall(sentence)):
            stem = _stem(word)
            ordinary = stem in ("i", "user") or (place == 0 and _OPENER.fullmatch(stem))
            if not word.islower() and not word.isdigit() and not ordinary:
                names.append(stem)
    return names


def _figures(text: str) -> list[str]:
    in_digits = _WORD.sub(lambda word: _NUMBERS.get(word[0].lower(), word[0]), _THOUSANDS.sub("", text))
    return _FIGURE.findall(in_digits) + [word for word in _words(text) if _LARGE_NUMBER.fullmatch(word)]


def _negations(words: list[str]) -> int:
    return sum(1 for word in words if _NEGATION.fullmatch(word))
