"""Whether the services are fit for Ebbtide."""

from typing import Annotated

import typer

from ebbtide.cli.options import Json
from ebbtide.cli.output import show, show_json, table, text
from ebbtide.cli.views.words import counted

_STYLES = {"ok": "green", "warning": "yellow", "failure": "bold red", "skipped": "dim"}


def doctor(
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 for a warning too.")] = False,
    json: Json = False,
) -> None:
    """Try each service as Ebbtide will use it, and say what to change. Exits with 1 if something would fail."""
    from ebbtide import connection, logs
    from ebbtide.core.ops.doctor import examine
    from ebbtide.settings import Settings
    from ebbtide.workflows.steps import OUTCOME, SCOPE_ID, STEP

    def resolve() -> Settings:
        logs.configure(Settings.load())
        return connection.resolve()

    findings = examine(resolve, [key.name for key in (STEP, SCOPE_ID, OUTCOME)])
    failures, warnings = (sum(each.level == level for each in findings) for level in ("failure", "warning"))
    passed = not (failures or (strict and warnings))
    if json:
        show_json({"passed": passed, "findings": findings})
    else:
        rows = table("service", "check", "result", "found")
        for each in findings:
            rows.add_row(
                text(each.service), text(each.check), text(each.level, _STYLES[each.level]), text(each.found)
            )
            if each.change:
                rows.add_row("", "", text("change", "dim"), text(each.change, "bold"))
        show(rows, "", f"{counted(failures, 'failure')} and {counted(warnings, 'warning')}.")
    if not passed:
        raise typer.Exit(1)
