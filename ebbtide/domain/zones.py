"""Time zones, and the offset that says on which day a moment fell for the person who lived it.

A time in UTC says when and not where, as most programs use it. Any other is local, and keeps its offset.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

# No place is further from UTC, and Postgres cannot read an offset of 16 hours.
MAX_OFFSET_MINUTES = 15 * 60

# This keeps out paths, and `localtime`, which differs from one machine to the next.
_NAME = re.compile(r"[A-Z][\w+-]{0,30}(/[A-Z][\w+-]{0,30}){0,2}", re.ASCII)
_MINUTE = timedelta(minutes=1)


@cache
def named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    try:
        if _NAME.fullmatch(name):
            return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        pass
    raise ValueError("is not a known time zone; give its IANA name, such as America/Los_Angeles or UTC")


def offset_minutes(moment: datetime) -> int | None:
    """None for a time that is not local. London's winter is local, though its offset is nought."""
    minutes = round((moment.utcoffset() or timedelta(0)) / _MINUTE)
    if abs(minutes) > MAX_OFFSET_MINUTES or (not minutes and moment.tzname() in ("UTC", None)):
        return None
    return minutes


def at_offset(moment: datetime, minutes: int | None) -> datetime:
    return moment.astimezone(UTC if minutes is None else _fixed(minutes))


def fixed(moment: datetime) -> datetime:
    """With a plain offset for its zone. Within one zone, Python compares and subtracts by the wall clock."""
    return at_offset(moment, offset_minutes(moment))


def local(moment: datetime, zone: tzinfo, minutes: int | None = None) -> datetime:
    """At the offset that was stored for it, or else its own, or else the one that `zone` had then."""
    if minutes is None:
        minutes = offset_minutes(moment)
    return (
        fixed(moment.astimezone(zone)) if minutes is None and zone is not UTC else at_offset(moment, minutes)
    )


@cache
def _fixed(minutes: int) -> tzinfo:
    return timezone(minutes * _MINUTE) if minutes else timezone(timedelta(0), "GMT")
