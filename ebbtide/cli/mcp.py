"""Serving memory to a model over MCP: one scope, or the scope of each request's token."""

from typing import TYPE_CHECKING, Annotated, Literal
from uuid import UUID

import typer

from ebbtide.cli import serving
from ebbtide.cli.options import Include, ScopeId, ScopeName, open_client, open_scope
from ebbtide.cli.output import note
from ebbtide.errors import InvalidInput

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.types import ASGIApp

    from ebbtide import Client
    from ebbtide.core.ops.tokens import Role
    from ebbtide.integrations.mcp import Permission

_LOOPBACK = "127.0.0.1"
# The same as for these verbs in the HTTP API.
_LEAST_ROLE: "dict[Permission, Role]" = {"approve": "reviewer", "retract": "operator"}


def mcp(
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    include: Include = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="retract|approve", help="Offer these tools too. Repeat it for both."),
    ] = None,
    transport: Annotated[
        Literal["stdio", "streamable-http"], typer.Option(help="How clients connect.")
    ] = "stdio",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port for streamable-http.")] = 8765,
    host: Annotated[str, typer.Option(help="The address to listen on, when serving by token.")] = _LOOPBACK,
    allow_host: serving.AllowHost = None,
    max_result_tokens: Annotated[
        int | None, typer.Option(metavar="N", help="Cut each result to about this. The default is 4,000.")
    ] = None,
) -> None:
    """Serve a scope as MCP tools. Over HTTP with no scope, serve the one that each request's token names."""
    from ebbtide.domain.checks import checked
    from ebbtide.integrations.mcp import Permission, budget, build

    permissions = [
        checked("--allow", Permission, each.strip()) for group in allow or () for each in group.split(",")
    ]
    budget_tokens = budget.DEFAULT_TOKENS if max_result_tokens is None else max_result_tokens
    if transport == "streamable-http" and scope is None and scope_id is None:
        from ebbtide.server import process

        if include:
            raise InvalidInput("--include goes with --scope. A token may not open the scopes that it names.")
        hosts = serving.host_names(host, allow_host)
        with open_client() as client, process.listen(host, port) as listener:
            app = by_token(client, permissions, budget_tokens, hosts)
            note(f"Serving MCP at {serving.url_of(listener)}/mcp, to the tokens of `ebbtide token create`.")
            serving.run(process.server(app, lifespan=True), listener)
        return
    if host != _LOOPBACK or allow_host:
        raise InvalidInput(
            "A server of one scope has no sign-in, so it stays on loopback. "
            "For --host and --allow-host, give --transport streamable-http and no scope."
        )
    with open_scope(scope, scope_id, include) as memory:
        server = build(memory, permissions, max_result_tokens=budget_tokens)
        if transport == "stdio":
            server.run()
        else:
            note(f"Serving MCP at http://{_LOOPBACK}:{port}/mcp")
            server.run("streamable-http", host=_LOOPBACK, port=port, stateless_http=True)


def by_token(client: "Client", allow: "list[Permission]", budget_tokens: int, hosts: list[str]) -> "ASGIApp":
    """MCP's tools behind the HTTP API's perimeter and tokens."""
    from mcp.server.transport_security import TransportSecuritySettings

    from ebbtide.core.ops import tokens
    from ebbtide.integrations.mcp import Caller, build_shared
    from ebbtide.server.access import Backend
    from ebbtide.server.gate import Gate
    from ebbtide.server.perimeter import Perimeter

    backend = Backend(client)
    backend.runtime()  # A schema that is out of date shows now, and not at the first request.

    def caller_of(request: "Request") -> Caller:
        grant = request.state.grant
        return Caller(
            request.state.memory,
            [permission for permission, role in _LEAST_ROLE.items() if grant.has_role(role)],
            grant.name,
            lambda scope_id: tokens.note_retraction(backend.runtime(), grant, UUID(scope_id)),
        )

    app = build_shared(caller_of, allow, max_result_tokens=budget_tokens).streamable_http_app(
        # With no session, a request can use nothing but its own token.
        stateless_http=True,
        json_response=True,
        # The perimeter checks Host and Origin, and knows the names that a proxy uses.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return Perimeter(Gate(app, backend), hosts)
