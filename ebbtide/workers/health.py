"""A worker's HTTP endpoints: /healthz and /readyz."""

import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ebbtide.errors import ConfigurationError


def serve(address: str, ready: threading.Event) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            readiness = HTTPStatus.OK if ready.is_set() else HTTPStatus.SERVICE_UNAVAILABLE
            self.send_response(
                {"/healthz": HTTPStatus.OK, "/readyz": readiness}.get(self.path, HTTPStatus.NOT_FOUND)
            )
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            pass

    host, _, port = address.rpartition(":")
    try:
        server = ThreadingHTTPServer((host or "127.0.0.1", int(port)), Handler)
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"Cannot listen on EBBTIDE_HEALTH_ADDRESS: {error}.") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
