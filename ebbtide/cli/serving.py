"""Serving the HTTP API and the console."""

import socket
from typing import TYPE_CHECKING, Annotated

import typer

from ebbtide.cli.options import open_client
from ebbtide.cli.output import note, show
from ebbtide.errors import InvalidInput

if TYPE_CHECKING:
    import uvicorn

_NO_TOKEN = """There is no token yet, so nothing can sign in. Make one, and it works at once:
  ebbtide token create admin --role operator --scope '*'"""
_IN_THE_CLEAR = "Other machines can reach this, and it speaks plain HTTP. Put a TLS proxy in front of it."

AllowHost = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A name to answer to, besides localhost. Repeat it for several."),
]


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes a free one.")] = 8420,
    allow_host: AllowHost = None,
) -> None:
    """Serve the HTTP API and the web console in the foreground."""
    from ebbtide.core.ops import tokens
    from ebbtide.server import app, process

    hosts = host_names(host, allow_host)
    with open_client() as client, process.listen(host, port) as listener:
        api, url = app.build(client, hosts), url_of(listener)
        in_force = [each for each in tokens.listing(api.state.backend.runtime()) if each.in_force]
        show(f"Console: {url}/\nAPI:     {url}/v1, described at {url}/openapi.json")
        if not in_force:
            note(_NO_TOKEN)
        run(process.server(api), listener)


def host_names(host: str, allow_host: list[str] | None) -> list[str]:
    from ebbtide.server.perimeter import host_name

    if any(not host_name(name) or {"*", "/"} & set(name) for name in allow_host or ()):
        raise InvalidInput("--allow-host takes one whole name, such as memory.example.com, and no URL.")
    return [host, *(allow_host or ())]


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://{f'[{address}]' if ':' in address else address}:{port}"


def run(server: "uvicorn.Server", listener: socket.socket) -> None:
    import ipaddress
    import signal
    import sys

    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        note(_IN_THE_CLEAR)
    # uvicorn drains, then raises the signal again. By default that would skip closing the client.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    server.run([listener])
