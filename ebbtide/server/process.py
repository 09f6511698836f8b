"""Listening."""

import os
import socket

import uvicorn
from starlette.types import ASGIApp

from ebbtide.errors import ConfigurationError

MAX_CONNECTIONS = 1_000
_DRAIN_PATIENCE_S = 20


def listen(host: str, port: int) -> socket.socket:
    """Bound here and not by uvicorn, so that a failure is explained and port 0 can be announced."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise ConfigurationError(
            f"Cannot listen on {host} port {port}: {cause}. Choose another --host or --port."
        ) from None


def server(app: ASGIApp, *, lifespan: bool = False) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="on" if lifespan else "off",
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=_DRAIN_PATIENCE_S,
    )
    return uvicorn.Server(config)
