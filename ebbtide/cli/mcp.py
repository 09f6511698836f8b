"""Serving one scope to a model over MCP."""

from typing import Annotated, Literal

import typer

from ebbtide.cli.options import ScopeId, ScopeName, open_scope
from ebbtide.cli.output import note


def mcp(
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="retract|approve", help="Offer these tools too. Repeat it for both."),
    ] = None,
    transport: Annotated[
        Literal["stdio", "streamable-http"], typer.Option(help="How clients connect.")
    ] = "stdio",
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The loopback port for streamable-http.")
    ] = 8765,
) -> None:
    """Serve one scope as MCP tools."""
    from ebbtide.domain.checks import checked
    from ebbtide.integrations.mcp import Permission, build

    permissions = [
        checked("--allow", Permission, each.strip()) for group in allow or () for each in group.split(",")
    ]
    with open_scope(scope, scope_id) as memory:
        server = build(memory, permissions)
        if transport == "stdio":
            server.run()
        else:
            note(f"Serving MCP at http://127.0.0.1:{port}/mcp")
            server.run("streamable-http", host="127.0.0.1", port=port, stateless_http=True)
