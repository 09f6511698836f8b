"""The English phrases that can name a time, each read by itself. `query_dates` reads them in their sentence."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

from ebbtide.core.recall.rules.dates import Period, Recurring, about, lasting, shifted, whole
from ebbtide.domain.english import MONTHS, WEEKDAYS

Parts = Mapping[str, str]
Meaning = list[Period] | Recurring
Reader = Callable[[Parts, datetime], Meaning]

_SMALL = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = dict(zip(_SMALL.split() + _TENS.split(), [*range(1, 20), *range(20, 100, 10)], strict=True))
_MONTH_NAMES = " ".join([*MONTHS, "sept", *(name[:3] for name in MONTHS)])
_WEEKLY_NAMES = " ".join(WEEKDAYS) + " weekend mon tue tues wed weds thu thur thurs fri"
_VAGUE = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}
_STEPS = {
    "last": -1,
    "previous": -1,
    "yesterday": -1,
    "this": 0,
    "current": 0,
    "today": 0,
    "next": 1,
    "tomorrow": 1,
}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_HOURS = {"morning": (4, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (17, 30)}
_HOLIDAYS = {  # Month, day and length.
    "christmas eve": (12, 24, 1),
    "christmas day": (12, 25, 1),
    "christmas": (12, 24, 3),
    "new year's eve": (12, 31, 2),
    "new year's day": (1, 1, 1),
    "valentine's day": (2, 14, 1),
    "halloween": (10, 31, 1),
}

_NUMBER = (
    rf"\d{{1,3}}|(?:{_TENS.replace(' ', '|')})[ -](?:{'|'.join(_SMALL.split()[:9])})|{'|'.join(_NUMBERS)}"
)
COUNT = rf"(?:(?:a )?(?P<vague>{'|'.join(_VAGUE)})(?: of)?|(?P<count>{_NUMBER}|an?)(?: (?:or|to) (?P<most>{_NUMBER}))?)"
DAY_PART = rf"(?P<part>{'|'.join(_HOURS)})"
# "Sat" and "Sun" need their capitals.
WEEKLY = rf"(?P<weekly>{_WEEKLY_NAMES.replace(' ', '|')}|(?-i:Sat|Sun))"
_UNIT = r"(?P<unit>minute|hour|day|week|fortnight|month|quarter|year)"
_MONTH = rf"(?P<month>{_MONTH_NAMES.replace(' ', '|')})\b\.?"
_ORDINAL = r"(?:st|nd|rd|th)"
_DAYS = rf"(?P<day>\d\d?)(?P<ordinal>{_ORDINAL})?(?:(?: ?[-–] ?| to | through )(?P<until>\d\d?){_ORDINAL}?)?"
_ON = rf"(?:{WEEKLY},? )?(?:the )?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_NO_AMOUNT = (
    r"(?![.,:]\d| ?[%$€£]| (?:dollar|euro|pound|buck|minute|hour|day|week|month|year|time|word|step|mile|metre|meter"
    r"|calorie|km|kg|percent|people)s?\b)"
)
# "My last year" and "the next night" count from something other than now.
_NOT_OWNED = "".join(rf"(?<!\b{word} )" for word in ("the", "my", "our", "your", "his", "their", "its"))
_STEP = r"(?P<step>last|this|next)"


@dataclass(frozen=True, slots=True)
class Phrase:
    """`kind` says what it needs round it to count as a date. A "date" needs nothing."""

    start: int
    end: int
    kind: str
    meaning: Meaning


class _Rule(NamedTuple):
    """It is tried only on a text with one of its `keywords`, where "0" stands for any number."""

    keywords: frozenset[str]
    source: str
    read: Reader
    kind: str


def _rule(keywords: str, source: str, read: Reader, kind: str = "date") -> _Rule:
    return _Rule(frozenset(keywords.split()), rf"(?<![\w$€£#/.@-])(?:{source})(?![\wÀ-ɏ@])", read, kind)


def find(text: str, now: datetime) -> list[Phrase]:
    """In the order of the text. A phrase that names no real day, such as 31 June, has no periods."""
    found = []
    words = {word or "0" for word in pattern(r"([a-z]+)|\d+").findall(text.lower())}
    for keywords, source, read, kind in _RULES:
        if keywords.isdisjoint(words):
            continue
        for match in pattern(source).finditer(text):
            meaning: Meaning = []
            with suppress(ValueError, OverflowError):
                meaning = read(parts_of(match), now)
            found.append(Phrase(*match.span(), kind, meaning))
            text = text[: match.start()] + "\0" * len(match[0]) + text[match.end() :]
    return sorted(found, key=lambda phrase: phrase.start)


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compiled when first needed, so that a process which is asked about no date does not pay for it."""
    return re.compile(source, re.IGNORECASE | re.ASCII)


def parts_of(match: re.Match[str]) -> Parts:
    return {name: part.lower() for name, part in match.groupdict().items() if part}


def counts(parts: Parts) -> tuple[int, int]:
    """The least and the most that a COUNT can mean."""
    if "vague" in parts:
        return _VAGUE[parts["vague"]]
    least = parts.get("count", "one")
    numbers = [
        sum(int(word) if word.isdigit() else _NUMBERS.get(word, 1) for word in re.split("[ -]", each))
        for each in (least, parts.get("most", least))
    ]
    return min(numbers), max(numbers)


def counted(parts: Parts, moment: datetime, sign: int) -> Period:
    """A COUNT of units before the moment, or after it."""
    unit = parts["unit"]
    first, last = sorted(shifted(moment, unit, sign * count) for count in counts(parts))
    return Period(about(unit, first).start, about(unit, last).end)


def part_of_day(day: datetime, part: str) -> Period:
    """A night belongs to the day on which it starts."""
    first, last = (whole("day", day, hour // 24).start.replace(hour=hour % 24) for hour in _HOURS[part])
    return Period(first, last)


def weekly(name: str) -> Recurring:
    day, length = (5, 2) if name == "weekend" else (_position(name, WEEKDAYS), 1)
    return Recurring("week", lambda monday: lasting(shifted(monday, "day", day), "day", length))


def _position(name: str, names: tuple[str, ...]) -> int:
    return [each[:3] for each in names].index(name[:3])


def _yearly(month: int, day: int, unit: str, count: int) -> Recurring:
    return Recurring("year", lambda year: lasting(year.replace(month=month, day=day), unit, count))


def _midnight(now: datetime, year: str, month: str | int = 1, day: str | int = 1) -> datetime:
    return datetime(int(year), int(month), int(day), tzinfo=now.tzinfo)


def _iso(parts: Parts, now: datetime) -> Meaning:
    start = _midnight(now, parts["year"], parts["month"], parts.get("day", 1))
    return [lasting(start, "day" if "day" in parts else "month")]


def _numeric(parts: Parts, now: datetime) -> Meaning:
    """3/4/2026 is March in some countries and April in others, so it stands for both."""
    orders = dict.fromkeys([(parts["one"], parts["other"]), (parts["other"], parts["one"])])
    return [lasting(_midnight(now, parts["year"], *order), "day") for order in orders if int(order[0]) <= 12]


def _day_and_month(parts: Parts, _: datetime) -> Meaning:
    day = int(parts["day"])
    length = max(int(parts.get("until", day)) - day, 0) + 1
    return _yearly(_position(parts["month"], MONTHS) + 1, day, "day", length)


def _day_of_month(parts: Parts, _: datetime) -> Meaning:
    return Recurring("month", lambda month: lasting(month.replace(day=int(parts["day"])), "day"))


def _holiday(parts: Parts, _: datetime) -> Meaning:
    month, day, length = _HOLIDAYS[parts["holiday"]]
    return _yearly(month, day, "day", length)


def _ago(parts: Parts, now: datetime) -> Meaning:
    if "larger" in parts:
        now = shifted(now, parts["larger"], -counts({"count": parts["first"]})[0])
    if "exactly" in parts:
        return [whole("day", shifted(now, parts["unit"], -counts(parts)[0]))]
    return [counted(parts, now, 1 if "ahead" in parts else -1)]


def _nights_ago(parts: Parts, now: datetime) -> Meaning:
    return [part_of_day(shifted(now, "day", -counts(parts)[0]), "night")]


def _weeklies_ago(parts: Parts, now: datetime) -> Meaning:
    return weekly(parts["weekly"]).before(shifted(now, "week", 1 - counts(parts)[0]))


def _before_last(parts: Parts, now: datetime) -> Meaning:
    if "weekly" in parts:
        return _weeklies_ago({**parts, "count": "2"}, now)
    return _nights_ago({"count": "2"}, now) if parts["unit"] == "night" else [whole(parts["unit"], now, -2)]


def _up_to_now(parts: Parts, now: datetime) -> Meaning:
    unit, count = parts["unit"], counts(parts)[1]
    if parts.get("step") in ("next", "coming"):
        return [lasting(now, unit, count)]
    start = shifted(now, unit, -count)
    return [Period(start if unit in ("minute", "hour") else whole("day", start).start, whole("day", now).end)]


def _this_time(parts: Parts, now: datetime) -> Meaning:
    closer = {"year": "month", "month": "week"}.get(parts["unit"], "day") if "time" in parts else "day"
    return [about(closer, shifted(now, parts["unit"], -1))]


def _whole(parts: Parts, now: datetime) -> Meaning:
    return [whole(parts.get("unit", "day"), now, _STEPS[parts["step"]])]


def _todays_part(parts: Parts, now: datetime) -> Meaning:
    part, step = parts.get("part", "night"), _STEPS[parts.get("step", "this")]
    if not step and part in ("evening", "night") and now.hour < _HOURS["morning"][0]:
        step = -1  # For someone who is still up, the evening is not over.
    return [part_of_day(shifted(now, "day", step), part)]


def _other_day(_: Parts, now: datetime) -> Meaning:
    return [Period(whole("day", now, -7).start, whole("day", now).start)]


def _month(parts: Parts, _: datetime) -> Meaning:
    return _yearly(_position(parts["month"], MONTHS) + 1, 1, "month", 1)


def _season(parts: Parts, _: datetime) -> Meaning:
    months = _yearly(_SEASONS[parts["season"]], 1, "month", 3)
    return Recurring("year", lambda year: replace(months.within(year), vague=True))


def _quarter(parts: Parts, _: datetime) -> Meaning:
    return _yearly(3 * int(parts["number"]) - 2, 1, "month", 3)


def _year(parts: Parts, now: datetime) -> Meaning:
    return [lasting(_midnight(now, parts["year"]), "year")]


_LONG_UNIT = r"(?P<unit>week|month|quarter|year)"
# Not "Will the battery last two days?"
_NO_VERB = f"(?:^|{'|'.join(f'(?<={word} )' for word in ('the', 'these', 'in', 'for', 'over', 'from'))})"
_AND_MORE = rf"(?:(?P<first>{_NUMBER}|an?) (?P<larger>week|month|year)s?,? (?:and )?)?"
_NOT_OF = r"(?! (?:of|before)\b)"
_ANY_TIME = rf"(?:{'|'.join(WEEKDAYS)}|night|week|month|quarter|year)"
_PLURAL_UNITS = "minutes hours days weeks fortnights months quarters years"

# A phrase takes its words from those below it.
# fmt: off
_RULES = [
    _rule("0", rf"{_YEAR}[-/](?P<month>\d\d)(?:[-/](?P<day>\d\d)(?:T[\d:.]+Z?)?|(?![-/]\d))", _iso),
    _rule("0", rf"(?P<one>\d\d?)[/.](?P<other>\d\d?)[/.]{_YEAR}(?!\.\d)", _numeric),
    _rule("ago back", rf"{_AND_MORE}{COUNT} {_UNIT}s? (?:ago(?P<exactly> today)?|back)", _ago),
    _rule("now", rf"{COUNT} {_UNIT}s? (?P<ahead>from now)", _ago),
    _rule("ago", rf"{COUNT} nights? ago", _nights_ago),
    _rule("ago", rf"{COUNT} {WEEKLY}s? ago", _weeklies_ago),
    _rule("other", r"the other day", _other_day),
    _rule("before", rf"(?:{WEEKLY}|(?P<unit>night|week|month|quarter|year)) before last(?! {_ANY_TIME})", _before_last),
    _rule("after", rf"{_LONG_UNIT} after next(?! {_ANY_TIME})", lambda parts, now: [whole(parts["unit"], now, 2)]),
    _rule(_PLURAL_UNITS, rf"(?P<step>{_NO_VERB}last|past|next|coming) {COUNT} {_UNIT}s{_NOT_OF}", _up_to_now),
    _rule("past last", rf"(?:past|(?:in|over|during|for|within|from) the last) {_UNIT}{_NOT_OF}", _up_to_now),
    _rule("time day today", rf"(?:this (?P<time>time)|this day|today) last {_LONG_UNIT}", _this_time),
    _rule("week month quarter year", rf"(?:{_NOT_OWNED}|(?=\w+ \w+'s)){_STEP} {_LONG_UNIT}(?! of\b)", _whole),
    _rule("previous current", rf"the (?P<step>previous|current) {_LONG_UNIT}", _whole),
    _rule("tonight " + " ".join(_HOURS), rf"{_NOT_OWNED}(?P<step>last|this) {DAY_PART}(?! of\b)|tonight", _todays_part),
    _rule("yesterday today tomorrow", r"(?P<step>yesterday|today|tomorrow)", _whole, "day"),
    _rule(_MONTH_NAMES, rf"{_ON}{_DAYS} (?:of )?{_MONTH}", _day_and_month, "day and month"),
    _rule(_MONTH_NAMES, rf"{_ON}{_MONTH} (?:the )?{_DAYS}{_NO_AMOUNT}", _day_and_month, "day and month"),
    _rule("st nd rd th", rf"{_ON}(?P<day>\d\d?){_ORDINAL}", _day_of_month, "day of month"),
    _rule("christmas year valentine halloween", rf"(?P<holiday>{'|'.join(_HOLIDAYS)})", _holiday, "holiday"),
    _rule(_MONTH_NAMES, _MONTH, _month, "month"),
    _rule(" ".join(_SEASONS), rf"(?P<season>{'|'.join(_SEASONS)})", _season, "season"),
    _rule("q", r"Q(?P<number>[1-4])", _quarter, "quarter"),
    _rule(_WEEKLY_NAMES + " sat sun", rf"{WEEKLY}(?!\.\w)", lambda parts, _: weekly(parts["weekly"]), "weekly"),
    _rule("0", rf"{_YEAR}{_NO_AMOUNT}(?!-\d)", _year, "year"),
]
# fmt: on
