"""What a query asks for: its terms, whom and when it is about, and its parts."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import regex

from ebbtide.core.recall.rules import dates
from ebbtide.domain import english, terms

MAX_CHARS = 2_000
MAX_TERMS = 48
MAX_PARTS = 3

_WORD = regex.compile(r"(?:\b[Tt]he )?\b(\w+)(['’]s)?\b")
_IDENTIFIER = regex.compile(r"(?!(?:19|20)\d\d(?:-\d\d){0,2}$|\d\d?(?:st|nd|rd|th)$)(?=.*[\d_@]).{4,}")
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_ASKS_WHEN = regex.compile(
    r"\W*(?:when|how long|(?:in |on )?(?:what|which) (?:year|month|day|date))\b", regex.I
)
_BREAK = regex.compile(
    r"[?？;]\s*(?:and |also,? )?|,? (?:and|plus)(?: also)? "
    r"(?=(?:wh(?:at|ere|en|o|om|ose|ich|y)|how|do|does|did|is|are|was|can|has|have|my|our|his|her|their)\b)",
    regex.I,
)


@dataclass(frozen=True)
class Clause:
    text: str
    terms: tuple[str, ...]


@dataclass(frozen=True)
class Question:
    clauses: list[Clause]
    """The whole query, then its parts if it has several."""
    speakers: frozenset[str]
    identifiers: frozenset[str]
    periods: list[dates.Period]
    asks_when: bool
    latin: bool

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(term for clause in self.clauses for term in clause.terms))


def possible_speakers(query: str) -> list[str]:
    words = dict.fromkeys(terms.fold(match[1]) for match in _WORD.finditer(query[:MAX_CHARS]))
    return [word for word in words if word not in english.FUNCTION_WORDS][:MAX_TERMS]


def parse(query: str, speakers: Collection[str], now: datetime) -> Question:
    """`speakers` are the query's words that name someone who speaks in the scope."""
    query = query.strip()[:MAX_CHARS]
    text = _in_first_person(query, speakers) if speakers else query
    if not _has_subject(text):
        text = query
    parts = [part for part in _BREAK.split(text) if _has_subject(part)]
    clauses = [_clause(each) for each in [text, *(parts if 1 < len(parts) <= MAX_PARTS else ())]]
    return Question(
        clauses=clauses,
        speakers=frozenset(speakers),
        identifiers=frozenset(filter(_IDENTIFIER.match, clauses[0].terms)),
        periods=dates.periods(query, now),
        asks_when=bool(_ASKS_WHEN.match(query)),
        latin=not _NOT_LATIN.search(query),
    )


def _in_first_person(query: str, speakers: Collection[str]) -> str:
    """People speak of themselves as "I". Their name would match every greeting that they were given."""
    return str(
        _WORD.sub(
            lambda word: ("my" if word[2] else "I") if terms.fold(word[1]) in speakers else word[0], query
        )
    )


def _has_subject(text: str) -> bool:
    return not english.FUNCTION_WORDS.issuperset(terms.words(text))


def _clause(text: str) -> Clause:
    found = sorted(dict.fromkeys(terms.keywords(text)), key=lambda term: not _IDENTIFIER.match(term))
    return Clause(text, tuple(found[:MAX_TERMS]))
