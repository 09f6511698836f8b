"""Times, counts and lists of labelled values."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from ebbtide.cli.output import as_json, table, text
from ebbtide.domain import zones

_UNITS_S = {"d": 86_400, "h": 3_600, "m": 60}


def when(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def day(moment: datetime) -> str:
    """Where it happened, if that is known, and else on this machine."""
    return (moment.astimezone() if zones.offset_minutes(moment) is None else moment).date().isoformat()


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def worded(value: Any) -> str:
    match value:
        case None:
            return "none"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.4g}"
        case datetime():
            return when(value)
        case timedelta():
            seconds = value.total_seconds()
            whole = (f"{seconds / size:g}{unit}" for unit, size in _UNITS_S.items() if seconds % size == 0)
            return next(whole, f"{seconds:g}s") if seconds else "0s"
        case list():
            return ", ".join(map(worded, value))
        case dict():
            return as_json(value)
    return str(value)


def pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {worded(each)}" for name, each in values.items() if has(each))


def has(value: Any) -> bool:
    return value is not None and value not in ("", [], {})


def facts(values: Mapping[str, Any]) -> RenderableType:
    """A label and a value on each line, without those that are empty."""
    rows = table()
    for label, value in values.items():
        if isinstance(value, Text) or has(value):
            rows.add_row(text(label), value if isinstance(value, Text) else text(worded(value)))
    return rows


def stacked(values: list[Any]) -> Text | None:
    return Text("\n").join(map(text, values)) if values else None
