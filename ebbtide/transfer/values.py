"""Times and numbers as people and spreadsheets write them. What could mean two things is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any

from dateutil import parser

from ebbtide.domain import zones
from ebbtide.errors import InvalidInput
from ebbtide.transfer.rows import Options

_NUMBER = re.compile(r"-?\d+(\.\d*)?")
_YEAR_FIRST = re.compile(r"\d{4}")
# dateutil reads GMT+2 as POSIX does, which is two hours behind. People mean ahead.
_GMT_OFFSET = re.compile(r"\s*(GMT|UTC)\s*(?=[+-]\d)")
_DOTTED_DATE = re.compile(r"^(\d{1,4})\. ?(\d{1,2})\. ?(\d{1,4})\.?")
_MAX_TIME_CHARS = 80
# Two fillers for the parts that a text leaves out: where the results differ, a part was left out.
_FILLERS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 3, 1))  # noqa: DTZ001


def instant(value: Any, options: Options) -> datetime:
    """A date alone is its midnight, in UTC unless there is a --timezone."""
    text = str(value).strip()
    if _NUMBER.fullmatch(text) and not (len(text) == 8 and text.startswith(("19", "20"))):
        return _since_epoch(float(text))
    moment, has_time = _parse(text, options)
    if moment.tzinfo is not None:
        return moment
    if has_time and options.timezone is None:
        raise InvalidInput(
            "its time has no time zone. Name one, as in --timezone UTC or --timezone Europe/Paris."
        )
    moment = moment.replace(tzinfo=options.timezone or UTC)
    if has_time or moment.utcoffset():
        return moment
    # Midnight in UTC would be read as the day before, in a scope that lies west of it.
    return zones.at_offset(moment, 0)


def share(value: Any) -> Any:
    """A figure from 0 to 1 has no thousands, so its comma is a decimal one."""
    if isinstance(value, str):
        number = value.strip().replace(",", ".")
        with suppress(ValueError):
            return float(number[:-1]) / 100 if number.endswith("%") else float(number)
    return value


def _since_epoch(number: float) -> datetime:
    for per_second in (1, 1_000):
        if 1e8 <= number / per_second < 1e10:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise InvalidInput(
        "its time is a number, but not Unix time. Format that column as a date, and save again."
    )


def _parse(text: str, options: Options) -> tuple[datetime, bool]:
    with suppress(ValueError):
        return datetime.fromisoformat(text), len(text) > len("2026-03-01")
    unreadable = InvalidInput("its time cannot be read. Write it as 2026-03-01 or 2026-03-01T09:00:00+00:00.")
    if len(text) > _MAX_TIME_CHARS:
        raise unreadable
    text = _DOTTED_DATE.sub(r"\1/\2/\3", _GMT_OFFSET.sub(" ", text))
    day_first = options.date_order == "dmy" and not _YEAR_FIRST.match(text)
    try:
        moment, again = (
            parser.parse(text, default=each, dayfirst=day_first, tzinfos=_zone) for each in _FILLERS
        )
        swapped = parser.parse(text, default=_FILLERS[0], dayfirst=True, tzinfos=_zone)
    except (ValueError, OverflowError):
        raise unreadable from None
    if moment.date() != again.date():
        raise unreadable
    if options.date_order is None and not _YEAR_FIRST.match(text) and swapped.date() != moment.date():
        raise InvalidInput(
            "its date could be day first or month first. Add --date-order dmy or --date-order mdy."
        )
    return moment, moment.hour == again.hour


def _zone(name: str | None, offset_s: int | None) -> tzinfo | None:
    """An abbreviation such as CST stands for several zones, and dateutil would drop it in silence."""
    if offset_s is None and name is not None:
        raise ValueError
    return None if offset_s is None else timezone(timedelta(seconds=offset_s))
