"""What a query asks for: its terms, whom and when it is about, and its parts."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import regex

from ebbtide.core.recall.rules import dates, query_dates
from ebbtide.domain import english, pieces, terms

MAX_TERMS = 48
MAX_PARTS = 3

_WORD = regex.compile(r"(?:\b[Tt]he )?\b(\w+)(['’]s)?\b")
_IDENTIFIER = regex.compile(r"(?!(?:19|20)\d\d(?:-\d\d){0,2}$|\d\d?(?:st|nd|rd|th)$)(?=.*[\d_@]).{4,}")
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_ASKS_WHEN = regex.compile(
    r"\W*(?:when|how long|(?:in |on )?(?:what|which) (?:year|month|day|date))\b", regex.I
)
_ABOUT_PAST = regex.compile(
    r"\b(?:used? to|before|previous(?:ly)?|former(?:ly)?|earlier|original(?:ly)?|initial(?:ly)?|at first|old|back then"
    r"|(?:did|was|were) (?:I|we|my|our))\b",
    regex.I,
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
    about_past: bool
    about_assistant: bool
    latin: bool

    @property
    def concerns_time(self) -> bool:
        return self.asks_when or bool(self.periods)

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(term for clause in self.clauses for term in clause.terms))


def possible_speakers(query: str) -> list[str]:
    words = dict.fromkeys(terms.fold(match[1]) for match in _WORD.finditer(_ends(query)[0]))
    return [word for word in words if word not in english.FUNCTION_WORDS][:MAX_TERMS]


def texts(query: str, speakers: Collection[str]) -> tuple[str, ...]:
    """What to embed: the whole query, then its parts if it has several."""
    query, opening = _ends(query)
    text = _in_first_person(query, speakers) if speakers else query
    if not _has_subject(text):
        text = query
    parts = [part for part in _BREAK.split(text) if _has_subject(part)]
    return text, *([text, opening] if opening else parts if 1 < len(parts) <= MAX_PARTS else [])


def parse(query: str, speakers: Collection[str], now: datetime) -> Question:
    """`speakers` are the query's words that name someone who speaks in the scope."""
    clauses = [_clause(each) for each in texts(query, speakers)]
    query = _ends(query)[0]
    return Question(
        clauses=clauses,
        speakers=frozenset(speakers),
        identifiers=frozenset(filter(_IDENTIFIER.match, clauses[0].terms)),
        periods=query_dates.periods(query, now),
        asks_when=bool(_ASKS_WHEN.match(query)),
        about_past=bool(_ABOUT_PAST.search(query)),
        about_assistant=not english.SECOND_PERSON.isdisjoint(terms.words(query)) or "assistant" in speakers,
        latin=not _NOT_LATIN.search(query),
    )


def _ends(query: str) -> tuple[str, str]:
    """What to search for, and for a query too long to embed whole, how it opens.

    People ask after what they paste, so such a query is searched by its closing question, or else its end.
    """
    query = query.strip()
    if len(query) <= pieces.LONG_CHARS:
        return query, ""
    return pieces.closing_question(query) or query[-pieces.PASSAGE_CHARS :], query[: pieces.PASSAGE_CHARS]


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
