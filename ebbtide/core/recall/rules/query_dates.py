"""The periods that a query names. The words round a phrase say whether it is a date, and which one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from ebbtide.core.recall.rules import date_phrases
from ebbtide.core.recall.rules.date_phrases import COUNT, DAY_PART, WEEKLY, Parts, Phrase, pattern
from ebbtide.core.recall.rules.dates import Period, Recurring, lasting, shifted, whole
from ebbtide.domain import english

MAX_PERIODS = 12
YEARS_BACK = 5
_MAX_PHRASES = 24
_CONTEXT_CHARS = 48

_PAST_VERBS = [
    word for word in english.IRREGULAR if word not in ("children", "feet", "men", "teeth", "women", "got")
]
_PAST = (
    rf"\b(?:did(?:n't)?|was|were|had|been|done|{'|'.join(_PAST_VERBS)}"
    r"|left|(?<!do )(?:I|we) (?:read|put|set|cut|hit|hurt|quit|got)"
    r"|(?!planned|scheduled|booked|expected|supposed|invited|closed)\w{2,}[^e\W]ed)\b"
)
_AHEAD = r"\b(?:will|am|is|are|do|does|have|has|should|can)\b|'ll\b|\b(?:what|who|where|when)'s\b"
_HABIT = r"\b(?:usually|normally|typically|generally|always|every|each)\b"
_ADVICE = r"\b(?:should|shall|recommend|suggest|suggestions?|ideas?|advice|(?:can|could) (?:I|we))\b"

_OWNER = r"\b(?:an?|the|my|our|your|his|their|its|that|every|each|any) "
_WHICH = r"\b(?P<which>last|(?:this )?past|this|next|(?:this )?coming) $"
_LEAD = r"\b(?:in|during|since|until|till|through|throughout) "
_LOOSE_LEAD = r"\b(?:from|for|of|before|after|around|by) "
_ENDS = rf"\W*$|[,;:?!]|\. | (?:{'|'.join(sorted(english.FUNCTION_WORDS))})\b"
_PEOPLE = ("jan", "april", "may", "june", "august")
_NAMED_KINDS = ("weekly", "month", "season", "holiday", "quarter", "day and month")
_CYCLE_DAYS = {"week": range(7, 8), "month": range(28, 32), "year": range(365, 367)}
_PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "last": -1, "final": -1}
_SPELLED = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_ORDINALS = {word: day for day, word in enumerate(_SPELLED.split(), 1)} | {"thirtieth": 30}
_SPELLED_DAY = rf"(?<=\bthe )(?:(twenty|thirty)[ -])?({'|'.join(_ORDINALS)})(?= of )"

_PORTION = (
    r"\b(?:the )?(?:(?P<early>early(?: in)?|(?:beginning|start) of)|(?P<mid>mid|middle of)"
    r"|(?P<late>late(?: in)?|end of)|(?<=the )(?P<whole>week|month) of"
    rf"|(?P<place>{'|'.join(_PLACES)}) (?:(?P<unit>day|week|half)|{WEEKLY}) (?:of|in)) (?:the )?$"
)
_OFFSET = rf"\b(?:the |{COUNT} )?(?:(?P<unit>day|night|week|month|year)s?|{WEEKLY}) (?P<side>before|after) $"


@dataclass(frozen=True, slots=True)
class _Sentence:
    """The query, and what its wording says of all its dates."""

    text: str
    is_past: bool
    is_ahead: bool
    is_habit: bool
    asks_advice: bool

    @classmethod
    def of(cls, text: str) -> Self:
        past, ahead, habit, advice = (
            bool(pattern(each).search(text)) for each in (_PAST, _AHEAD, _HABIT, _ADVICE)
        )
        return cls(text, past, ahead and not past, habit, advice and not past)


@dataclass(frozen=True, slots=True)
class _Reading:
    """A phrase, with the text on either side of it."""

    phrase: Phrase
    before: str
    words: str
    after: str

    def follows(self, source: str) -> bool:
        return bool(pattern(rf"(?:{source})$").search(self.before))

    def precedes(self, source: str) -> bool:
        return bool(pattern(source).match(self.after))


def periods(query: str, now: datetime) -> list[Period]:
    """By the calendar of the zone that `now` is in."""
    text = _tidied(query)
    phrases = _joined(text, date_phrases.find(text, now)[:_MAX_PHRASES])
    if not phrases:
        return []
    sentence = _Sentence.of(text)
    found: list[Period] = []
    while phrases:
        first, rest = _reading(text, phrases[0]), phrases[1:]
        with suppress(ValueError, OverflowError):  # Beyond the years that a datetime holds.
            if rest and _is_range(first, second := _reading(text, rest[0]), sentence):
                rest = rest[1:]
                found += _range(first, second, sentence, now)
            else:
                found += _single(first, sentence, now)
        phrases = rest
    if sentence.asks_advice:
        # "What should I cook tonight?" is not answered by whatever was said tonight.
        found = [period for period in found if period.end <= now]
    return list(dict.fromkeys(found))[:MAX_PERIODS]


def _tidied(query: str) -> str:
    text = " ".join(query.replace("’", "'").split())
    # A hyphen inside a word, as in ORD-2023-05, keeps it from being a date. That of mid-March does not.
    text = pattern(r"(?<=\bmid)-").sub(" ", text)
    return pattern(_SPELLED_DAY).sub(_in_figures, text) if " of " in text else text


def _in_figures(day: re.Match[str]) -> str:
    tens = {None: 0, "twenty": 20, "thirty": 30}[day[1] and day[1].lower()]
    return f"{tens + _ORDINALS[day[2].lower()]}th"


def _reading(text: str, phrase: Phrase) -> _Reading:
    before = text[max(phrase.start - _CONTEXT_CHARS, 0) : phrase.start]
    return _Reading(
        phrase, before, text[phrase.start : phrase.end], text[phrase.end : phrase.end + _CONTEXT_CHARS]
    )


def _joined(text: str, phrases: list[Phrase]) -> list[Phrase]:
    """ "Tuesday last week", "last year in June" and "3 March 2023" each name one time."""
    joined: list[Phrase] = []
    for phrase in phrases:
        gap = text[joined[-1].end : phrase.start] if joined else "no phrase"
        if pattern(r",? ?(?:(?:of|in|on|at) )?(?:the )?").fullmatch(gap):
            inside = _inside(joined[-1], phrase)
            if inside is None and gap.strip():
                inside = _inside(phrase, joined[-1])
            if inside is not None:
                joined[-1] = Phrase(joined[-1].start, phrase.end, "date", inside)
                continue
        joined.append(phrase)
    return joined


def _inside(inner: Phrase, outer: Phrase) -> list[Period] | None:
    if isinstance(inner.meaning, Recurring) and isinstance(outer.meaning, list):
        for period in outer.meaning:
            if period.days in _CYCLE_DAYS[inner.meaning.cycle]:
                with suppress(OverflowError):
                    return inner.meaning.inside(period)
    return None


def _is_range(first: _Reading, second: _Reading, sentence: _Sentence) -> bool:
    gap = sentence.text[first.phrase.end : second.phrase.start]
    joins = "and" if first.follows(r"\bbetween (?:last |this )?") else "to|until|till|through|[-–]"
    return bool(pattern(rf" ?(?:{joins}) ?(?:last |this |next )?").fullmatch(gap)) and (
        first.follows(r"\b(?:from|between) (?:last |this )?")
        or (_is_date(first, sentence) and first.phrase.kind != "day")
    )


def _range(first: _Reading, second: _Reading, sentence: _Sentence, now: datetime) -> Iterator[Period]:
    """An end that could be any of several is the one nearest to the other end."""
    opening, closing = first.phrase.meaning, second.phrase.meaning
    if isinstance(closing, Recurring) and isinstance(opening, list):
        for start in opening:
            yield from (
                Period(start.start, end.end) for end in closing.at(start.start) or closing.after(start.start)
            )
        return
    for end in _chosen(second, sentence, now):
        if isinstance(opening, Recurring) and not first.follows(_WHICH):
            starts = opening.before(end.start)
        else:
            starts = _chosen(first, sentence, now)
        yield from (Period(start.start, end.end) for start in starts if start.start < end.end)


def _single(reading: _Reading, sentence: _Sentence, now: datetime) -> list[Period]:
    meaning = reading.phrase.meaning
    lead = pattern(_WHICH).sub("", reading.before) if isinstance(meaning, Recurring) else reading.before
    portion, offset = pattern(_PORTION).search(lead), pattern(_OFFSET).search(lead)
    if not (portion or offset or _is_date(reading, sentence)):
        return []
    found = _chosen(reading, sentence, now)
    if portion:
        found = [part for each in found for part in _portion(date_phrases.parts_of(portion), each)]
    elif offset:
        found = [moved for each in found for moved in _offset(date_phrases.parts_of(offset), each)]
    part = pattern(rf" (?:in the |at )?{DAY_PART}\b").match(reading.after)
    if part := part or pattern(rf"\b{DAY_PART} of $").search(lead):
        name = part["part"].lower()
        found = [date_phrases.part_of_day(each.start, name) if each.days == 1 else each for each in found]
    if qualifier := portion or offset:
        lead = lead[: qualifier.start()]
    if pattern(r"\bsince (?:the )?$").search(lead):
        return [Period(each.start, whole("day", now).end) for each in found if each.start <= now][:1]
    return found


def _is_date(reading: _Reading, sentence: _Sentence) -> bool:
    """Most names of times are also ordinary words, or names of people and things."""
    kind, words = reading.phrase.kind, reading.words
    if kind in _NAMED_KINDS and reading.follows(_WHICH):
        return not _is_verb(reading) and not reading.follows(rf"{_OWNER}(?:last|next) ")
    match kind:
        case "day":  # Not "USA Today".
            return sentence.text.istitle() or not (words.istitle() and reading.follows(r" (?-i:[A-Z])\w+ "))
        case "day and month":
            could_be_verb = pattern(r"(?-i:\d+ (?:may|march)|(?:may|march) \d+)\.?").fullmatch(words)
            return not could_be_verb or reading.follows(rf"\bon |{_LEAD}|{_LOOSE_LEAD}")
        case "day of month":
            return reading.follows(r"\b(?:on|since) ") and reading.precedes(_ENDS)
        case "month":
            return _is_month(reading)
        case "season":  # "What do I drink in summer?" is about no summer in particular.
            return reading.follows(rf"(?:{_LEAD}|\bover )(?:the )?") and sentence.is_past
        case "holiday":
            return reading.follows(rf"\b(?:on|at|for|over) |{_LEAD}") and sentence.is_past
        case "quarter":
            return reading.follows(_LEAD)
        case "year":
            return reading.follows(rf"{_LEAD}|\b(?:of|for|from) ")
        case "weekly":
            return _is_weekly(reading)
    return True


def _is_verb(reading: _Reading) -> bool:
    """As in "When did I last fall?" and "This may be wrong"."""
    if reading.words == "may" and reading.follows("this "):
        return not reading.precedes(r"\W*$")
    return reading.words in ("fall", "spring", "march") and reading.follows(r"\b(?:I|we|he|she|they) last ")


def _is_month(reading: _Reading) -> bool:
    name = reading.words.lower().rstrip(".")
    if name in _PEOPLE:
        return reading.follows(_LEAD) and not reading.precedes(r"'s| (?-i:[A-Z][a-z])")
    if name == "march":
        return reading.follows(f"{_LEAD}|{_LOOSE_LEAD}")
    return name in english.MONTHS or reading.follows(_LEAD)


def _is_weekly(reading: _Reading) -> bool:
    name = reading.words.lower()
    if name == "weekend":
        return reading.follows(r"\b(?:on|at|over|during|since|for) the ")
    if reading.follows(rf"{_OWNER}|\b(?:{'|'.join(_PLACES)}|black|cyber|good|easter|ash|palm) "):
        return False
    if reading.precedes(rf" {DAY_PART}s\b| (?-i:Night [A-Z])"):
        return False
    return reading.follows(r"\b(?:on|since) ") or (
        name in english.WEEKDAYS and reading.precedes(rf"'s| {DAY_PART}\b|{_ENDS}")
    )


def _chosen(reading: _Reading, sentence: _Sentence, now: datetime) -> list[Period]:
    """Which Tuesday, or which March."""
    meaning = reading.phrase.meaning
    if isinstance(meaning, list):
        return meaning
    named = pattern(_WHICH).search(reading.before)
    which = named["which"].lower().split()[-1] if named else None
    is_past = sentence.is_past or reading.follows(r"\b(?:since|from) (?:the |this )?")
    before, current, after = meaning.before(now), meaning.at(now), meaning.after(now)
    if which:
        return {"last": before, "past": before, "this": current or (before if is_past else after)}.get(
            which, after
        )
    if sentence.is_habit or (sentence.asks_advice and not is_past):
        return []
    if meaning.cycle == "year":
        until = now if is_past else whole("year", now).end
        return [each for each in meaning.near(now, YEARS_BACK) if each.start < until]
    if sentence.is_ahead and not is_past:
        return current or after
    # On a Monday, "on Monday" is as likely a week ago as today.
    return current + before


def _portion(parts: Parts, period: Period) -> list[Period]:
    """Such as "early", "the end of" or "the second week of"."""
    start, days = period.start, period.days
    if "whole" in parts:
        return [whole(parts["whole"], start)] if days == 1 else [period]
    if days < 7:
        return [period]
    place = _PLACES.get(parts.get("place", ""), 0)
    if "weekly" in parts:
        weekly = date_phrases.weekly(parts["weekly"])
        return (
            weekly.before(period.end)
            if place < 0
            else weekly.inside(lasting(shifted(start, "week", place), "week"))[-1:]
        )
    length = {"day": 1, "week": 7, "half": -(-days // 2)}.get(parts.get("unit", ""), -(-days // 3))
    skipped = (
        (days - length) // 2 if "mid" in parts else days if "late" in parts or place < 0 else place * length
    )
    return [lasting(shifted(start, "day", min(skipped, days - length)), "day", length)]


def _offset(parts: Parts, period: Period) -> list[Period]:
    """Such as "the day before" or "two weeks after"."""
    sign = -1 if parts["side"] == "before" else 1
    edge = period.start if sign < 0 else shifted(period.end, "day", -1) if period.days else period.start
    if "weekly" in parts:
        weekly = date_phrases.weekly(parts["weekly"])
        return weekly.before(edge) if sign < 0 else weekly.after(edge)
    if parts["unit"] == "night":
        return [date_phrases.part_of_day(shifted(edge, "day", sign * date_phrases.counts(parts)[0]), "night")]
    if parts["unit"] == "day" or "count" in parts or "vague" in parts:
        return [date_phrases.counted(parts, edge, sign)]
    return [lasting(shifted(period.start, parts["unit"], -1) if sign < 0 else period.end, parts["unit"])]
