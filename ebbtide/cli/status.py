"""Whether the installation is healthy."""

from typing import TYPE_CHECKING

import typer

from ebbtide.cli.options import Json
from ebbtide.cli.output import note, show, show_json, table, text

if TYPE_CHECKING:
    from rich.table import Table

    from ebbtide.local.stack import ServiceStatus


def status(json: Json = False) -> None:
    """Show each service. Exits with 1 if one is down."""
    from ebbtide.cli.stack import local_settings
    from ebbtide.local.stack import Stack

    services = Stack(local_settings()).status()
    healthy = all(service.running for service in services.values())
    if json:
        show_json({"healthy": healthy, "services": services})
    else:
        show(services_table(services))
    if not healthy:
        note("Run `ebbtide up` to start what is down.")
        raise typer.Exit(1)


def services_table(services: "dict[str, ServiceStatus]") -> "Table":
    rows = table("service", "state", "pid", "address")
    for name, service in services.items():
        state = text("running", "green") if service.running else text("down", "bold red")
        rows.add_row(text(name), state, text(service.pid or ""), text(service.address or ""))
    return rows
