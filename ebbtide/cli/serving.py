"""Serving the HTTP API and the console."""

from typing import Annotated

import typer

from ebbtide.cli.options import open_client
from ebbtide.cli.output import note, show
from ebbtide.errors import InvalidInput

_NO_TOKEN = """There is no token yet, so nothing can sign in. Make one, and it works at once:
  ebbtide token create admin --role operator --scope '*'"""
_IN_THE_CLEAR = "Other machines can reach this, and it speaks plain HTTP. Put a TLS proxy in front of it."


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes a free one.")] = 8420,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name to answer to, besides localhost. Repeat it for several."),
    ] = None,
) -> None:
    """Serve the HTTP API and the web console in the foreground."""
    import ipaddress
    import signal
    import sys

    from ebbtide.core.ops import tokens
    from ebbtide.server import app, perimeter, process

    if any(not perimeter.host_name(name) or {"*", "/"} & set(name) for name in allow_host or ()):
        raise InvalidInput("--allow-host takes one whole name, such as memory.example.com, and no URL.")
    with open_client() as client, process.listen(host, port) as listener:
        api = app.build(client, [host, *(allow_host or ())])
        in_force = [each for each in tokens.listing(api.state.backend.runtime()) if each.in_force]
        address, port = listener.getsockname()[:2]
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        show(f"Console: {url}/\nAPI:     {url}/v1, described at {url}/openapi.json")
        if not in_force:
            note(_NO_TOKEN)
        if not ipaddress.ip_address(address).is_loopback:
            note(_IN_THE_CLEAR)
        # uvicorn drains, then raises the signal again. By default that would skip closing the client.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        process.server(api).run([listener])
