"""Periods of the calendar, and how near a memory's time is to them.

Days begin at midnight in the zone of the moment that is given, so they can be 23 or 25 hours long.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from dateutil.relativedelta import relativedelta
from numpy.typing import NDArray

DAY_SECONDS = 86_400
# People tell of an event for some time after it, and less often announce it before.
TOLD_AFTER_DAYS = 7
TOLD_BEFORE_DAYS = 2
# What is left just outside a period, to a memory that names no time and so is about its own day.
# Without this step, "the day before yesterday" would suit yesterday's memories almost as well.
JUST_OUTSIDE = 0.25

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_DAYS_IN = {"day": 1, "week": 7, "fortnight": 14}
_SECONDS_IN = {"minute": 60, "hour": 3_600}
_LEEWAY_DAYS = {"day": 0, "week": 3, "fortnight": 3, "month": 15, "quarter": 45, "year": 182}


@dataclass(frozen=True, slots=True)
class Period:
    """Up to `end`, and not including it. A `vague` one, such as a summer, has no day on which all agree it ends."""

    start: datetime
    end: datetime
    vague: bool = False

    @property
    def days(self) -> int:
        return (self.end.date() - self.start.date()).days


@dataclass(frozen=True, slots=True)
class Recurring:
    """Such as Tuesday or March. `within` finds it in the week, month or year that starts at a moment."""

    cycle: str
    within: Callable[[datetime], Period]

    def near(self, moment: datetime, back: int = 2) -> list[Period]:
        """From the cycle after the moment's to `back` cycles before it."""
        found = []
        for step in range(1, -back - 1, -1):
            with suppress(ValueError):  # Such as 29 February.
                found.append(self.within(whole(self.cycle, moment, step).start))
        return found

    def before(self, moment: datetime) -> list[Period]:
        return [each for each in self.near(moment) if each.end <= moment][:1]

    def at(self, moment: datetime) -> list[Period]:
        return [each for each in self.near(moment) if each.start <= moment < each.end]

    def after(self, moment: datetime) -> list[Period]:
        return [each for each in self.near(moment) if each.start > moment][-1:]

    def inside(self, period: Period) -> list[Period]:
        return [each for each in self.near(period.start, 0) if period.start <= each.start < period.end]


def shifted(moment: datetime, unit: str, count: int) -> datetime:
    if unit in _SECONDS_IN:
        return (moment.astimezone(UTC) + timedelta(seconds=count * _SECONDS_IN[unit])).astimezone(
            moment.tzinfo
        )
    if unit in _DAYS_IN:
        return moment + timedelta(days=count * _DAYS_IN[unit])
    return moment + relativedelta(months=count * _MONTHS_IN[unit])


def lasting(start: datetime, unit: str, count: int = 1) -> Period:
    return Period(start, shifted(start, unit, count))


def whole(unit: str, moment: datetime, step: int = 0) -> Period:
    """The day, week, month, quarter or year that lies `step` on from the moment's. Weeks start on Monday."""
    start = moment.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if unit == "week":
        start -= timedelta(days=start.weekday())
    elif unit != "day":
        start = start.replace(month=start.month - (start.month - 1) % _MONTHS_IN[unit], day=1)
    return lasting(shifted(start, unit, step), unit)


def about(unit: str, moment: datetime) -> Period:
    """Someone who counts in weeks or months means the time to within half of one."""
    if unit in _SECONDS_IN:
        leeway = 45 if unit == "hour" else 10
        return Period(shifted(moment, "minute", -leeway), shifted(moment, "minute", leeway))
    return Period(
        whole("day", moment, -_LEEWAY_DAYS[unit]).start, whole("day", moment, _LEEWAY_DAYS[unit]).end
    )


def nearness(
    times: NDArray[np.float64], tells_when: NDArray[np.float64], named: list[Period]
) -> NDArray[np.float64]:
    """For POSIX times: 1 inside a period, falling away outside it. `tells_when` is 1 for a text that names a time."""
    near = np.zeros(len(times))
    at_the_edge = np.maximum(tells_when, JUST_OUTSIDE)
    for period in named:
        late, early = times - period.end.timestamp(), period.start.timestamp() - times
        distance = late.clip(min=0) / TOLD_AFTER_DAYS + early.clip(min=0) / TOLD_BEFORE_DAYS
        outside = (1 if period.vague else at_the_edge) * np.exp(-distance / DAY_SECONDS)
        near = np.maximum(near, np.where((late < 0) & (early <= 0), 1, outside))
    return near
