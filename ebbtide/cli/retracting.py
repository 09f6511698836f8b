"""Commands that take memories back, and that follow a retraction."""

import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from ebbtide.cli.options import (
    Id,
    Json,
    ScopeId,
    ScopeName,
    Timeout,
    Where,
    json_value,
    open_client,
    open_scope,
    parsed,
    text_or_stdin,
)
from ebbtide.cli.output import note, show, show_each, show_json, text
from ebbtide.cli.views import memories
from ebbtide.cli.views import retractions as view
from ebbtide.cli.views.words import counted
from ebbtide.domain.retraction import Reason, State
from ebbtide.errors import Refused

if TYPE_CHECKING:
    from ebbtide import Receipt, Retraction, Scope

MAX_PREVIEWED = 20

Why = Annotated[Reason, typer.Option(help="With incorrect, a conclusion that has other sources may be kept.")]
Ticket = Annotated[str | None, typer.Option(help="A ticket number for the receipt. Nothing personal.")]
UndoWindow = Annotated[str | None, typer.Option(metavar="DURATION", help="Hide now, and erase after this.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would go, and change nothing.")]
Wait = Annotated[bool, typer.Option(help="Wait for the receipt.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation on a terminal.")]
CONTAINING = typer.Option(
    metavar="TEXT",
    help="All that holds this string. With -, it is read from standard input, and stays out of the shell's history.",
)
_NO_SUCH_SCOPE = "No scope of that name exists: it was never written to, or was erased already."

app = typer.Typer(no_args_is_help=True, help="Show, undo, retry or wait for one retraction.")


def retract(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    key: Annotated[str | None, typer.Option(help="Every version of this key.")] = None,
    containing: Annotated[str | None, CONTAINING] = None,
    where: Where = None,
    session: Annotated[str | None, typer.Option(help="All of this session.")] = None,
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    reason: Why = "privacy",
    ref: Ticket = None,
    undo_window: UndoWindow = None,
    dry_run: DryRun = False,
    wait: Wait = True,
    timeout: Timeout = None,
    json: Json = False,
) -> None:
    """Erase memories, with all that was derived from them."""
    window, limit = parsed("--undo-window", "Duration", undo_window), parsed("--timeout", "Duration", timeout)
    with open_scope(scope, scope_id) as memory:
        started = memory.retract(
            ids,
            key=key,
            containing=containing and text_or_stdin(containing),
            where=json_value("--where", where),
            session=session,
            reason=reason,
            ref=ref,
            undo_window=window,
            dry_run=dry_run,
        )
        _follow(memory, started, window, wait, limit, json)


def retract_all(
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    reason: Why = "privacy",
    ref: Ticket = None,
    undo_window: UndoWindow = None,
    dry_run: DryRun = False,
    wait: Wait = True,
    timeout: Timeout = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Erase a whole scope."""
    window, limit = parsed("--undo-window", "Duration", undo_window), parsed("--timeout", "Duration", timeout)
    with open_scope(scope, scope_id) as memory:
        # Read first, since the scope's policy goes with the scope.
        window = memory.policy().undo_window if window is None else window
        if asks(yes, dry_run):
            planned = memory.retract_all(reason=reason, ref=ref, dry_run=True)
            confirm(
                f"Erase this scope, with {counted(planned.plan.target_count, 'memory', 'memories')}?"
                if planned.scope_existed
                else f"{_NO_SUCH_SCOPE} Issue an empty receipt?"
            )
        started = memory.retract_all(reason=reason, ref=ref, undo_window=window, dry_run=dry_run)
        if not started.scope_existed:
            note(f"{_NO_SUCH_SCOPE} Check the name with `ebbtide scopes`.")
        _follow(memory, started, window, wait, limit, json)


def retractions(state: State | None = None, ref: str | None = None, json: Json = False) -> None:
    """List the retractions of all scopes."""
    with open_client() as client:
        found = map(view.outline, client.retractions(state=state, ref=ref))
        show_each(found, view.line, json, "No retractions.")


@app.command("show")
def show_retraction(id: Id, json: Json = False) -> None:
    """Show its state and plan, and its receipt once there is one."""
    with open_client() as client:
        _show(client.retraction(id), json)


@app.command()
def undo(id: Id, json: Json = False) -> None:
    """Make its memories readable again, unless it is too late."""
    with open_client() as client:
        retraction = client.retraction(id)
        retraction.undo()
        _show(retraction, json)


@app.command()
def retry(id: Id, json: Json = False) -> None:
    """Resume one that failed."""
    with open_client() as client:
        retraction = client.retraction(id)
        retraction.retry()
        _show(retraction, json)


@app.command("wait")
def wait_for(id: Id, timeout: Timeout = None, json: Json = False) -> None:
    """Wait for its receipt, and print it."""
    with open_client() as client:
        retraction = client.retraction(id)
        _show_receipt(retraction, retraction.wait(parsed("--timeout", "Duration", timeout)), json)


def asks(yes: bool, dry_run: bool) -> bool:
    return not (yes or dry_run) and sys.stdin.isatty()


def confirm(question: str) -> None:
    """Asked on standard error, clear of a result that is being piped."""
    note(f"{question} [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Refused("Not confirmed, so nothing was retracted.")


def _follow(
    memory: "Scope",
    retraction: "Retraction",
    window: timedelta | None,
    wait: bool,
    limit: timedelta | None,
    json: bool,
) -> None:
    if retraction.state == "planned":
        _preview(memory, retraction, json)
    elif retraction.plan.needs_approval:
        _show(retraction, json)
        note(
            "Hidden. A constraint is among them, so the erasure waits for approval: see `ebbtide proposals`."
        )
    elif memory.policy().undo_window if window is None else window:
        _show(retraction, json)
        note(f"Hidden. Until the window ends, `ebbtide retraction undo {retraction.id}` takes it back.")
    elif not wait:
        _show(retraction, json)
        note(f"Hidden. `ebbtide retraction wait {retraction.id}` gives the receipt.")
    else:
        note(f"Hidden by retraction {retraction.id}. Waiting for its receipt.")
        _show_receipt(retraction, retraction.wait(limit), json)


def _preview(memory: "Scope", retraction: "Retraction", json: bool) -> None:
    plan = retraction.plan
    if json:
        show_json(view.outline(retraction) | _alike(retraction))
        return
    show(text(f"This would reach {view.reach(plan)}.", "bold"))
    for each in [*plan.targets, *plan.descendants][:MAX_PREVIEWED]:
        show(memories.brief(memory.why(each)))
    if (more := plan.target_count + plan.descendant_count - MAX_PREVIEWED) > 0:
        show(text(f"and {more:,} more", "dim"))
    show(*view.lookalikes(retraction.lookalikes), *view.coverage(retraction))
    approval = " It would wait for approval, as a constraint is among them." if plan.needs_approval else ""
    note(f"A dry run: nothing was changed.{approval}")


def _show(retraction: "Retraction", json: bool) -> None:
    found, receipt = view.outline(retraction), retraction.receipt
    if json:
        signed = receipt and receipt.model_dump(mode="json")
        show_json(found | _alike(retraction) | {"receipt": signed})
    elif receipt is not None:
        _show_receipt(retraction, receipt, json)
    else:
        show(view.progress(found))
        _show_surroundings(retraction)


def _show_receipt(retraction: "Retraction", receipt: "Receipt", json: bool) -> None:
    if json:
        show_json(receipt.model_dump(mode="json"))
    else:
        show(view.receipt(receipt))
        _show_surroundings(retraction)


def _show_surroundings(retraction: "Retraction") -> None:
    show(*view.lookalikes(retraction.lookalikes), *view.coverage(retraction))
    if retraction.url:
        show(f"\nIn Temporal: {retraction.url}")


def _alike(retraction: "Retraction") -> dict[str, object]:
    return {"lookalikes": retraction.lookalikes, "lookalike_coverage": retraction.lookalike_coverage}
