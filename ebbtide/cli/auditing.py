"""The audit trail."""

from typing import Annotated

import typer
from rich.text import Text

from ebbtide.cli.options import Json, ScopeId, ScopeName, open_runtime, open_scope
from ebbtide.cli.output import show_each, show_one, text
from ebbtide.cli.views.words import counted, pairs, when
from ebbtide.domain.records import AuditRow
from ebbtide.errors import InvalidInput


def audit(
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check the hash chain. Exits with 1 if broken.")
    ] = False,
    json: Json = False,
) -> None:
    """List each attempt of each background step, for one scope or for all."""
    from ebbtide.core.ops import audit as trail

    if scope is not None or scope_id is not None:
        if verify:
            raise InvalidInput("One chain runs through all scopes, so --verify takes no scope.")
        with open_scope(scope, scope_id) as memory:
            show_each(memory.audit(), _line, json, "No audit rows.")
        return
    with open_runtime() as rt:
        rt.db.require_schema()
        if not verify:
            show_each(trail.rows(rt), _line, json, "No audit rows.")
            return
        check = trail.verify(rt)
    intact = check.broken_at is None
    older = f", after {check.trimmed:,} that retention removed" if check.trimmed else ""
    verdict = text(f"The audit trail is intact: {counted(check.rows, 'row')}{older}.", "green")
    if not intact:
        verdict = text(f"The audit trail is broken at row {check.broken_at}.", "bold red")
    show_one({"intact": intact, **vars(check)}, lambda _: verdict, json)
    if not intact:
        raise typer.Exit(1)


def _line(row: AuditRow) -> Text:
    outcome = text(f"{row.error_code or row.outcome:6}", "green" if row.outcome == "ok" else "red")
    again = f"attempt {row.attempt}" if row.attempt > 1 else ""
    about = "  ".join(filter(None, (f"{row.duration_ms:6,} ms", again, pairs(row.counts), row.workflow_id)))
    return Text("  ").join(
        [text(when(row.at), "dim"), text(f"{row.activity:20}"), outcome, text(about, "dim")]
    )
