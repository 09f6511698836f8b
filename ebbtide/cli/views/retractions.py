"""Retractions and their receipts."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.text import Text

from ebbtide.cli.output import table, text
from ebbtide.cli.views import memories
from ebbtide.cli.views.words import counted, facts, pairs, stacked

if TYPE_CHECKING:
    from ebbtide import Memory, Receipt, Retraction
    from ebbtide.domain.everywhere import EverywhereReceipt
    from ebbtide.domain.retraction import Plan

MAX_IDS_SHOWN = 10
_STATE_STYLES = {"completed": "green", "failed": "bold red", "undone": "dim"}


def outline(retraction: "Retraction") -> dict[str, Any]:
    """The JSON form. Each attribute is a read of Postgres, so the readable form is made from this too."""
    names = ("id", "scope_id", "state", "ref", "undo_until", "error_code", "url", "plan", "scope_existed")
    return {name: getattr(retraction, name) for name in names}


def line(found: dict[str, Any]) -> Text:
    state = text(f"{found['state']:17}", _STATE_STYLES.get(found["state"], "yellow"))
    notes = "  ".join(filter(None, (reach(found["plan"]), found["ref"], found["error_code"])))
    return Text.assemble(text(found["id"]), "  ", state, "  ", text(notes, "dim"))


def reach(plan: "Plan") -> str:
    words = f"{counted(plan.target_count, 'target')} and {counted(plan.descendant_count, 'descendant')}"
    among = [f"{plan.mixed:,} with other sources too"] if plan.mixed else []
    among += [counted(plan.cache_entries, "cache entry", "cache entries")] if plan.cache_entries else []
    if far := sum(plan.other_scopes.values()):
        among.append(f"{far:,} in {counted(len(plan.other_scopes), 'other scope')}")
    return f"{words} ({', '.join(among)})" if among else words


def progress(found: dict[str, Any]) -> RenderableType:
    undoable = found["state"] in ("held", "waiting")
    about = {
        "retraction": found["id"],
        "state": text(found["state"], _STATE_STYLES.get(found["state"], "yellow")),
        "reaches": reach(found["plan"]),
        "ref": found["ref"],
        "undo until": found["undo_until"] if undoable else None,
        "error": found["error_code"],
    }
    return facts(about)


def lookalikes(found: "list[Memory]") -> list[RenderableType]:
    heading = text("These look alike, but have no recorded lineage from it, and stay:", "bold")
    short = (memories.entry(replace(each, text=memories.excerpt(each.text))) for each in found)
    return ["", heading, *short] if found else []


def coverage(retraction: "Retraction") -> list[RenderableType]:
    """A line where the search for look-alikes left targets out. A whole scope has no search."""
    covered, total = retraction.lookalike_coverage, retraction.plan.target_count
    if not 0 < covered.by_meaning < total:
        return []
    words = f"{covered.by_words:,} of {total:,} targets by their rare words, and {covered.by_meaning:,} by meaning"
    return [text(f"The search for look-alikes covered {words}.", "dim")]


def everywhere(signed: "EverywhereReceipt") -> RenderableType:
    about = {
        "receipt": text(signed.everywhere_id, "bold green"),
        "reason": signed.reason,
        "ref": signed.ref,
        "requested": signed.requested_at,
        "searched": counted(signed.scopes_searched, "scope"),
        "counts": pairs({name: count for name, count in signed.counts.items() if count}),
        "out of reach": stacked(signed.out_of_reach),
        "signed by": signed.public_key,
    }
    scopes = table("scope", "retraction", "erased", "scrubbed")
    for scope_id, part in signed.scopes.items():
        scopes.add_row(
            *map(
                text, (scope_id, part.retraction_id, part.counts["erased"], "yes" if part.scrubbed else "no")
            )
        )
    return Group(facts(about), Text(), scopes)


def receipt(signed: "Receipt") -> RenderableType:
    about = {
        "receipt": text(signed.retraction_id, "bold green"),
        "reason": signed.reason,
        "ref": signed.ref,
        "requested": signed.requested_at,
        "verified": signed.verified_at,
        "counts": pairs({name: count for name, count in signed.counts.items() if count}),
        "by scope": _some([f"{each}: {counts['erased']:,} erased" for each, counts in signed.scopes.items()]),
        "erased": _some(signed.erased),
        "written again": _some([f"{old} as {new}" for old, new in signed.regenerated.items()]),
        "to write again": _some(signed.awaiting_regeneration),
        "kept": _some(signed.kept),
        "out of reach": stacked(signed.out_of_reach),
        "signed by": signed.public_key,
    }
    stores = table("store", "erased", "scrubbed", "note")
    for name, store in signed.stores.items():
        scrubbed = text("yes", "green") if store.scrubbed else text("no", "yellow")
        stores.add_row(text(name), text(f"{store.erased:,}"), scrubbed, text(store.note, "dim"))
    return Group(facts(about), Text(), stores)


def _some(ids: list[str]) -> Text | None:
    more = ["and more, which --json lists"] if len(ids) > MAX_IDS_SHOWN else []
    return stacked([*ids[:MAX_IDS_SHOWN], *more])
