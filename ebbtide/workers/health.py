"""A worker's HTTP endpoints: /healthz, /readyz and /metrics."""

import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from ebbtide.errors import ConfigurationError


def serve(address: str, ready: Callable[[], bool], registry: CollectorRegistry) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, body = HTTPStatus.OK, b""
            if self.path == "/metrics":
                body = generate_latest(registry)
            elif self.path == "/readyz":
                status = HTTPStatus.OK if ready() else HTTPStatus.SERVICE_UNAVAILABLE
            elif self.path != "/healthz":
                status = HTTPStatus.NOT_FOUND
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    host, _, port = address.rpartition(":")
    try:
        server = ThreadingHTTPServer((host or "127.0.0.1", int(port)), Handler)
    except (OSError, ValueError, OverflowError) as error:
        raise ConfigurationError(f"Cannot listen on EBBTIDE_HEALTH_ADDRESS: {error}.") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
