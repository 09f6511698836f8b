"""The manual's tables of constants. `python -m tests.docs.tables` writes the code's figures into them."""

import re
from datetime import timedelta
from pathlib import Path

from ebbtide.core import extension_calls as calls
from ebbtide.core.recall.request import MAX_K
from ebbtide.domain import checks
from ebbtide.domain.policy import Policy
from ebbtide.server import access, body, fields, process
from ebbtide.server.routes import writing
from ebbtide.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"

# By page: the words that begin a row, and that row's second cell.
LIMITS = {
    "api.md": {
        "text, query": f"{checks.MAX_TEXT_CHARS:,} characters; no NUL",
        "scope, key": f"{checks.MAX_NAME_CHARS} characters",
        "metadata, cached value": f"{checks.MAX_METADATA_BYTES / 1e3:g} kB, "
        f"{checks.MAX_CACHE_VALUE_BYTES / 1e6:g} MB, as JSON nested at most {checks.MAX_JSON_DEPTH} deep",
        "items in `remember_many`": f"{checks.MAX_BATCH:,}; {checks.MAX_IDS:,}",
        "`k`": f"{MAX_K:,}",
        "a duration": f"{checks.MAX_DURATION.days // 365} years",
    },
    "http.md": {
        "A body": f"{body.MAX_BODY_BYTES / 1e6:g} MB, {body.MAX_BODY_DEPTH} levels deep, "
        f"{body.MAX_BODY_CONTAINERS:,} arrays and objects, {body.BODY_PATIENCE_S} s to arrive",
        "`remember_many`, `observe`": f"{writing.MAX_BATCH:,} memories or messages",
        "`limit` of a page": f"{fields.MAX_PAGE}",
        "`timeout` and `wait`": f"{fields.MAX_WAIT.seconds} s",
        "Requests that wait": f"{access.MAX_WAITING} for each server",
        "Connections": f"{process.MAX_CONNECTIONS:,} for each server; past that, a plain 503",
    },
    "extending.md": {
        "calls in progress of one": f"{calls.MAX_RUNNING_PER_SCOPE}",
        "calls in progress of all": f"{calls.MAX_RUNNING_PER_KIND} each",
        "hung calls of one sink or strategy, for one": f"{calls.MAX_HUNG_PER_SCOPE}",
        "hung calls of one sink or strategy, over all": f"{calls.MAX_HUNG}",
    },
}
# Every field needs a row, which names it in the first cell. Its default goes in the second.
DEFAULTS = {"policy.md": Policy, "settings.md": Settings}


def shown(value):
    match value:
        case None | "" | Path():  # The folders depend on the user.
            return ""
        case bool():
            return f"`{value}`".lower()
        case int() | float():
            return f"{value:,}"
        case timedelta():
            seconds = value // timedelta(seconds=1)
            units = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
            unit = next(unit for unit, size in units.items() if max(seconds, 1) % size == 0)
            return f"`{seconds // units[unit]}{unit}`"
    return f"`{value}`"


def defaults(model, text):
    table = re.search(r"\| Default \| Meaning \|\n\|[-|]+\n(.*?)(\n\n|\Z)", text, re.S)[1]
    rows = {first: re.findall(r"\w+", first.lower()) for first in re.findall(r"^\| (.*?) \|", table, re.M)}
    unmatched = {name for names in rows.values() for name in names} ^ set(model.model_fields)
    assert not unmatched, f"In only one of {model.__name__} and its table: {sorted(unmatched)}"
    return {
        first: ", ".join(filter(None, (shown(model.model_fields[name].default) for name in names)))
        for first, names in rows.items()
    }


def generated(page):
    text = (DOCS / page).read_text()
    for start, cell in (LIMITS.get(page) or defaults(DEFAULTS[page], text)).items():
        row = rf"^(\| {re.escape(start)}[^|]*\|)[^|]*"
        text, found = re.subn(row, rf"\1 {cell} " if cell else r"\1 ", text, flags=re.M)
        assert found == 1, f"{page} has {found} rows that begin with {start}"
    return text


if __name__ == "__main__":
    for page in (*LIMITS, *DEFAULTS):
        (DOCS / page).write_text(generated(page))
