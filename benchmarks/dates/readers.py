"""Each reader imports its library and returns a function from a question to the days that it found."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from importlib import import_module, reload
from typing import Any

from benchmarks.dates.questions import NOW, Days

Reader = Callable[[str], list[Days]]

_WALL_CLOCK = NOW.replace(tzinfo=None)


def ebbtide() -> Reader:
    # Loaded again, so that their import is counted as a library's is.
    names = ("dates", "date_phrases", "query_dates")
    periods = [reload(import_module(f"ebbtide.core.recall.rules.{name}")) for name in names][-1].periods

    return lambda text: [
        (each.start.date(), (each.end - timedelta(seconds=1)).date()) for each in periods(text, NOW)
    ]


def dateparser() -> Reader:
    search = import_module("dateparser.search").search_dates
    settings = {"RELATIVE_BASE": _WALL_CLOCK, "PREFER_DATES_FROM": "past", "RETURN_TIME_SPAN": True}

    def read(text: str) -> list[Days]:
        found = search(text, languages=["en"], settings=settings) or []
        span = [moment.date() for words, moment in found if words.endswith(("(start)", "(end)"))]
        return [(min(span), max(span))] if span else [(moment.date(),) * 2 for _, moment in found]

    return read


def parsedatetime() -> Reader:
    library = import_module("parsedatetime")
    constants = library.Constants()
    constants.DOWParseStyle, constants.YearParseStyle = -1, 0  # Prefer the past.
    calendar = library.Calendar(constants, version=library.VERSION_CONTEXT_STYLE)
    return lambda text: [(found[0].date(),) * 2 for found in calendar.nlp(text, _WALL_CLOCK) or []]


def timefhuman() -> Reader:
    library = import_module("timefhuman")
    config = library.tfhConfig(now=_WALL_CLOCK, direction=library.Direction.previous)

    def days(found: Any) -> Days:
        ends = found if isinstance(found, tuple | list) else [found]
        return (ends[0].date(), ends[-1].date()) if isinstance(ends[0], datetime) else days(ends[0])

    return lambda text: [days(found) for found in library.timefhuman(text, config=config)]


def recognizers() -> Reader:
    model = import_module("recognizers_date_time").DateTimeRecognizer("en-us").get_datetime_model()

    def read(text: str) -> list[Days]:
        found = []
        for result in model.parse(text, _WALL_CLOCK):
            for value in (result.resolution or {}).get("values", []):
                ends = [value[name][:10] for name in ("start", "value", "end") if name in value]
                if value["type"].startswith("date") and ends and ends[0][:1].isdigit():
                    first, last = date.fromisoformat(ends[0]), date.fromisoformat(ends[-1])
                    if "end" not in value and "start" in value:
                        last = NOW.date()
                    elif value["type"] == "daterange" and last > first:
                        last -= timedelta(days=1)
                    found.append((first, last))
        return found

    return read


READERS = {each.__name__: each for each in (ebbtide, recognizers, dateparser, parsedatetime, timefhuman)}
