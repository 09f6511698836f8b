"""Commands for the erasure ledger."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from ebbtide.cli.options import Json, open_runtime
from ebbtide.cli.output import note, show, show_each, show_json, text
from ebbtide.cli.views.words import counted
from ebbtide.errors import NotFound

if TYPE_CHECKING:
    from ebbtide.stores.ledger import Entry, Ledger

app = typer.Typer(
    no_args_is_help=True, help="The record of erasures and revocations that outlives a restored backup."
)


@app.command("show")
def show_ledger(json: Json = False) -> None:
    """List the ledger's entries. It needs no database."""
    from ebbtide.settings import Settings
    from ebbtide.stores.ledger import open_ledger

    ledger = open_ledger(Settings.load())
    show_each(ledger.entries(), _line, json, f"No entries in {ledger.place}.")


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(help="A ledger file.", show_default=False)], json: Json = False
) -> None:
    """Add a file's entries to the ledger, as when moving to a bucket. It can be run again, and needs no database."""
    from ebbtide.settings import Settings
    from ebbtide.stores.ledger import FileLedger, merging, open_ledger

    source, target = FileLedger(file, "the path"), open_ledger(Settings.load())
    if source.head()[0] is None:
        raise NotFound(f"There is no ledger at {file}.")
    found = merging.merge(source, target)
    if json:
        show_json({name: found[name] for name in ("added", "present", "unreadable")})
    else:
        added = counted(found["added"], "entry", "entries")
        show(f"Added {added} to {target.place}, which had {found['present']:,} of the file's already.")
    _note_unreadable(found["unreadable"])


@app.command()
def replay(json: Json = False) -> None:
    """Apply the whole ledger to the database. Run it after a restore, before anything else connects."""
    from ebbtide.core.retraction import ledger_replay

    with open_runtime() as rt:
        _require(rt.ledger)
        rt.db.require_schema()
        found = ledger_replay.catch_up(rt, from_start=True)
    counts = {name: found[name] for name in ("erased", "held", "undone", "revoked", "unreadable")}
    if json:
        show_json(counts)
    else:
        held, undone = counted(counts["held"], "retraction"), counts["undone"]
        show(f"Erased {counted(counts['erased'], 'item')} again, reopened {held}, and undid {undone}.")
        if counts["revoked"]:
            show(f"Revoked {counted(counts['revoked'], 'token')} again.")
    _note_unreadable(counts["unreadable"])


def _note_unreadable(count: int) -> None:
    if count:
        note(
            f"Skipped {counted(count, 'unreadable line')}. In a file, a crash in mid-write leaves one, "
            "and does no harm. Otherwise, `ebbtide ledger import` a sound copy of the ledger."
        )


def _require(ledger: "Ledger") -> None:
    if ledger.head()[0] is None:
        raise NotFound(
            f"There is no ledger at {ledger.place}. "
            "Set EBBTIDE_LEDGER_FILE or EBBTIDE_LEDGER_URL to the workers' ledger."
        )


def _line(entry: "Entry") -> Text:
    if entry.event == "revoked":
        return text(f"revoked  token {entry.token_id}")
    about = [f"scope {entry.scope_id}"]
    if entry.retraction_id:
        about.append(f"retraction {entry.retraction_id}")
    if entry.event != "undone":
        whole = entry.event == "held" and entry.cutoff is not None
        about += ["the whole scope" if whole else counted(len(entry.ids), "id"), entry.reason]
    return text(f"{entry.event:7}  " + "  ".join(about))
