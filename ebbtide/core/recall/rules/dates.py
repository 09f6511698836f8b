"""The days, months and years that a query names, and how near a memory's time is to them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from ebbtide.domain.english import MONTHS

MAX_PERIODS = 12
DAY_SECONDS = 86_400
# People tell of an event for some time after it, and less often announce it before.
TOLD_AFTER_DAYS = 7
TOLD_BEFORE_DAYS = 2

_MONTH = rf"(?P<month>{'|'.join([*MONTHS, 'sept', *(name[:3] for name in MONTHS)])})\b\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_UNIT = r"(?P<unit>day|week|month|year)"
_PATTERNS = [
    re.compile(rf"(?<![\w-]){pattern}", re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)(?:-(?P<day>\d\d))?(?![\d-])",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"(?P<season>{'|'.join(_SEASONS)}) (?:of )?{_YEAR}",
        rf"(?:in|during|of|last|early|late) {_MONTH}",
        rf"(?:in|during|of|for) {_YEAR}",
        rf"(?P<count>\d{{1,2}}|{'|'.join(_COUNTS)}) {_UNIT}s? ago\b",
        rf"(?P<word>last|this|past) {_UNIT}\b",
        r"(?P<word>yesterday|today)\b",
    )
]


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    end: datetime


def periods(query: str, now: datetime) -> list[Period]:
    """English and ISO dates, in UTC. One without a year stands for each of the last years."""
    found: list[Period] = []
    for pattern in _PATTERNS:
        for match in pattern.finditer(query):
            try:
                found += _named({name: part.lower() for name, part in match.groupdict().items() if part}, now)
            except (ValueError, OverflowError):  # Such as 31 June.
                continue
        query = pattern.sub(" ", query)
    return found[:MAX_PERIODS]


def nearness(times: NDArray[np.float64], named: list[Period]) -> NDArray[np.float64]:
    """For POSIX times: 1 inside a period, falling away outside it."""
    near = np.zeros(len(times))
    for period in named:
        late = (times - period.end.timestamp()).clip(min=0) / TOLD_AFTER_DAYS
        early = (period.start.timestamp() - times).clip(min=0) / TOLD_BEFORE_DAYS
        near = np.maximum(near, np.exp(-(late + early) / DAY_SECONDS))
    return near


def _named(parts: dict[str, str], now: datetime) -> Iterator[Period]:
    if "word" in parts or "count" in parts:
        yield _relative(parts, now)
        return
    for year in [int(parts["year"])] if "year" in parts else range(now.year, now.year - 6, -1):
        if "season" in parts:
            yield _months(year, _SEASONS[parts["season"]], 3)
        elif "month" not in parts:
            yield _months(year, 1, 12)
        elif "day" not in parts:
            yield _months(year, _month(parts["month"]), 1)
        else:
            start = datetime(year, _month(parts["month"]), int(parts["day"]), tzinfo=UTC)
            yield Period(start, start + timedelta(days=1))


def _relative(parts: dict[str, str], now: datetime) -> Period:
    unit = timedelta(days=_UNIT_DAYS[parts.get("unit", "day")])
    if count := parts.get("count"):
        middle = now - unit * (_COUNTS.get(count) or int(count))
        return Period(middle - unit / 2, middle + unit / 2)
    if parts["word"] in ("last", "yesterday"):
        return Period(now - unit * 1.5, now - unit / 2)
    return Period(now - unit, now)


def _month(name: str) -> int:
    return int(name) if name.isdigit() else [month[:3] for month in MONTHS].index(name[:3]) + 1


def _months(year: int, first: int, count: int) -> Period:
    years, month = divmod(first - 1 + count, 12)
    return Period(datetime(year, first, 1, tzinfo=UTC), datetime(year + years, month + 1, 1, tzinfo=UTC))
