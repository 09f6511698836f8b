"""The labelled questions, and the moment at which they are asked."""

from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

NOW = datetime(2026, 3, 18, 19, 30, tzinfo=ZoneInfo("America/Los_Angeles"))

Days = tuple[date, date]


def questions() -> list[tuple[str, Days | None]]:
    """Each with the first and last day that it means, if it means any."""
    lines = Path(__file__).with_name("questions.txt").read_text(encoding="utf-8").splitlines()
    rows = (line.split(" ", 2) for line in lines if not line.startswith("#"))
    return [
        (text, None if first == "-" else (date.fromisoformat(first), date.fromisoformat(last)))
        for first, last, text in rows
    ]
