"""The scrub command."""

from typing import TYPE_CHECKING

import typer

from ebbtide.cli.options import Json, open_client
from ebbtide.cli.output import note, show, show_json, table, text
from ebbtide.cli.views.words import counted

if TYPE_CHECKING:
    from ebbtide.domain.receipt import ScrubReport


def scrub(json: Json = False) -> None:
    """Remove the bytes of what was erased from the stores' files, and update the receipts.

    Exits with 1 if something is left that a later scrub can remove.
    """
    with open_client() as client:
        report = client.scrub()
    (show_json if json else _show)(report)
    if report.pending:
        note(f"Unfinished in {counted(report.pending, 'scope')}. Mend the cause, and scrub again.")
        raise typer.Exit(1)


def _show(report: "ScrubReport") -> None:
    if not report.stores:
        show("Nothing was erased since the last scrub.")
        return
    stores = table("store", "scrubbed", "note")
    for name, outcome in report.stores.items():
        verdict = text("yes", "green") if outcome.scrubbed else text("no", "yellow")
        stores.add_row(text(name), verdict, text(outcome.note))
    show(
        stores,
        f"Rewrote {counted(report.tables_rewritten, 'table')}, for {counted(report.receipts, 'receipt')}.",
    )
