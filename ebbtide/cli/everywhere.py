"""Commands that erase a string from every scope, and that follow such an erasure."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated
from uuid import uuid4

import typer

from ebbtide.cli.options import Id, Json, Timeout, open_client, parsed, text_or_stdin
from ebbtide.cli.output import note, show, show_json, text
from ebbtide.cli.retracting import CONTAINING, DryRun, Ticket, UndoWindow, Wait, Why, Yes, asks, confirm
from ebbtide.cli.views import retractions as view
from ebbtide.cli.views.words import counted

if TYPE_CHECKING:
    from ebbtide import Retraction
    from ebbtide.client.everywhere import RetractionEverywhere
    from ebbtide.domain.everywhere import EverywhereReceipt

# An undo window runs on Postgres's clock.
_CLOCK_SLACK = timedelta(seconds=5)

app = typer.Typer(no_args_is_help=True, help="Show, undo or wait for what retract-everywhere began.")


def retract_everywhere(
    containing: Annotated[str, CONTAINING],
    reason: Why = "privacy",
    ref: Ticket = None,
    undo_window: UndoWindow = None,
    dry_run: DryRun = False,
    id: Annotated[str | None, typer.Option(help="Go on with this search, which was cut short.")] = None,
    wait: Wait = True,
    timeout: Timeout = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Erase all that holds a string, in every scope."""
    window, limit = parsed("--undo-window", "Duration", undo_window), parsed("--timeout", "Duration", timeout)
    containing, id = text_or_stdin(containing), id or str(uuid4())
    if asks(yes, dry_run):
        confirm("Erase all that holds this string, in every scope? `--dry-run` shows how much that is.")
    with open_client() as client:
        if not dry_run:
            note(f"Searching. If this is cut short, repeat the command with `--id {id}`.")
        started = client.retract_everywhere(
            containing=containing, reason=reason, ref=ref, undo_window=window, dry_run=dry_run, id=id
        )
        if dry_run:
            _show(started, json)
            note("A dry run: nothing was changed.")
        elif wait and all(map(_is_due, started.retractions)):
            note("Hidden. Waiting for the receipt.")
            _show_receipt(started.wait(limit), json)
        else:
            _show(started, json)
            note(f"Hidden. `ebbtide retraction-everywhere wait {id}` gives the receipt.")


@app.command("show")
def show_one(id: Id, json: Json = False) -> None:
    """Show its state, and each scope's retraction."""
    with open_client() as client:
        _show(client.retraction_everywhere(id), json)


@app.command()
def undo(id: Id, json: Json = False) -> None:
    """Make its memories readable again in every scope, unless it is too late."""
    with open_client() as client:
        found = client.retraction_everywhere(id)
        found.undo()
        _show(found, json)


@app.command("wait")
def wait_for(id: Id, timeout: Timeout = None, json: Json = False) -> None:
    """Wait for its receipt, and print it."""
    with open_client() as client:
        _show_receipt(client.retraction_everywhere(id).wait(parsed("--timeout", "Duration", timeout)), json)


def _is_due(retraction: "Retraction") -> bool:
    """Whether neither an approval nor an undo window stands before its receipt."""
    until = retraction.undo_until
    return (
        not retraction.plan.needs_approval and until is not None and until <= datetime.now(UTC) + _CLOCK_SLACK
    )


def _show(found: "RetractionEverywhere", json: bool) -> None:
    parts, state, searched = list(map(view.outline, found.retractions)), found.state, found.scopes_searched
    if json:
        show_json({"id": found.id, "state": state, "scopes_searched": searched, "retractions": parts})
        return
    show(text(f"{state}: {len(parts):,} of {counted(searched, 'scope')} searched had a match.", "bold"))
    for part in parts:
        show(text(f"scope {part['scope_id']}", "dim"), view.line(part))


def _show_receipt(receipt: "EverywhereReceipt", json: bool) -> None:
    if json:
        show_json(receipt.model_dump(mode="json"))
    else:
        show(view.everywhere(receipt))
