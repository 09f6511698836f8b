"""Whether the installation is healthy."""

from typing import TYPE_CHECKING

import typer

from ebbtide.cli.options import Json, open_runtime
from ebbtide.cli.output import show, show_json, table, text

if TYPE_CHECKING:
    from rich.table import Table

    from ebbtide.client.status import Status
    from ebbtide.local.stack import ServiceStatus


def status(json: Json = False) -> None:
    """Show the services and the background work. Exits with 1 when something needs attention."""
    from ebbtide.client.status import examine
    from ebbtide.settings import Settings

    found = examine(Settings.load())
    if json:
        show_json(found)
    else:
        show(services_table(found.services))
        if found.work is not None:
            show("", _work_table(found))
        show("", *([text(problem, "bold red") for problem in found.problems] or [text("Healthy.", "green")]))
    if not found.healthy:
        raise typer.Exit(1)


def requeue(json: Json = False) -> None:
    """Try the outbox rows that were set aside again."""
    from ebbtide.core.index import outbox

    with open_runtime() as rt:
        rt.db.require_schema()
        with rt.db.connect() as sql:
            count = outbox.retry_set_aside(sql)
    if json:
        show_json({"requeued": count})
    else:
        show(f"{count} rows are queued again. A worker takes them up within a minute.")


def services_table(services: "dict[str, ServiceStatus]") -> "Table":
    rows = table("service", "state", "pid", "address")
    for name, service in services.items():
        state = text("running", "green") if service.running else text("down", "bold red")
        rows.add_row(text(name), state, text(service.pid or ""), text(service.address or ""))
    return rows


def _work_table(found: "Status") -> "Table":
    assert found.work is not None
    backlog, night = found.work.outbox, found.work.last_nightly
    facts = {
        "outbox": f"{backlog.waiting} waiting, the oldest for {backlog.oldest_age_s:.0f} s",
        "set aside": " ".join([str(backlog.set_aside), *backlog.error_codes]),
        "last nightly run": "none yet"
        if night is None
        else f"{night.outcome}, {night.started_at:%Y-%m-%d %H:%M} UTC, {night.scopes} scopes ({night.workflow_id})",
        "failed scopes": found.work.failed_scopes,
        "stuck retractions": len(found.work.stuck_retractions),
        "index drift": "unknown" if found.index_drift is None else found.index_drift,
        "awaiting a scrub": f"{found.work.unscrubbed_erasures} erasures",
        "Temporal UI": found.temporal_ui or "not set",
    }
    rows = table()
    for label, value in facts.items():
        rows.add_row(text(label), text(value))
    for failure in night.failures[:10] if night else ():
        rows.add_row(text("failed"), text(f"{failure.step} in scope {failure.scope_id}: {failure.code}"))
    return rows
