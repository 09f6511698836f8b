"""Auditing the context that a query would get."""

from typing import TYPE_CHECKING, Annotated

import typer

from ebbtide.cli.options import Include, Json, ScopeId, ScopeName, open_scope, text_or_stdin
from ebbtide.cli.output import note, show, show_json, table, text
from ebbtide.cli.reading import Most, Query
from ebbtide.cli.views.words import counted, stacked
from ebbtide.domain.records import Tier

if TYPE_CHECKING:
    from ebbtide.core.recall.rules.context import Flag

_SHOWN_CHARACTERS = 200
_REASONS = {
    "source-changed": "a source has changed",
    "outdated": "a later statement replaces it",
    "contested": "contested by {other}",
    "review-due": "due for review",
    "same-meaning": "says what {other} says",
    "same-evidence": "the same evidence as {other}",
    "poor-match": "a poor match",
    "low-confidence": "low confidence",
    "has-misled": "has misled before",
}


def audit_context(
    query: Query,
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    include: Include = None,
    k: Most = 5,
    depth: Annotated[Tier | None, typer.Option(help="The deepest tier to search.")] = None,
    json: Json = False,
) -> None:
    """Show which of a query's slots are stale, duplicate or weak. This does not count as use."""
    with open_scope(scope, scope_id, include) as memory:
        slots = memory.audit_context(text_or_stdin(query), k=k, depth=depth)
    if json:
        show_json(slots)
        return
    if not slots:
        note("Nothing would be recalled.")
        return
    places = {slot.hit.id: f"slot {place}" for place, slot in enumerate(slots, 1)}
    rows = table("slot", "score", "verdict", "memory")
    for place, slot in enumerate(slots, 1):
        hit = slot.hit
        verdict = stacked([_worded(flag, places) for flag in slot.flags]) or text("sound", "green")
        words = hit.text[:_SHOWN_CHARACTERS] + "…" * (len(hit.text) > _SHOWN_CHARACTERS)
        rows.add_row(text(place), text(f"{hit.score:.2f}"), verdict, text(words) + "\n" + text(hit.id, "dim"))
    tally = ", ".join(
        f"{sum(any(flag.problem == problem for flag in slot.flags) for slot in slots)} {problem}"
        for problem in ("stale", "duplicate", "weak")
    )
    show(rows, f"\n{sum(not slot.flags for slot in slots)} of {counted(len(slots), 'slot')} sound: {tally}.")


def _worded(flag: "Flag", places: dict[str, str]) -> str:
    other = flag.other_id and places.get(flag.other_id, flag.other_id)
    return f"{flag.problem}: {_REASONS[flag.reason].format(other=other)}"
