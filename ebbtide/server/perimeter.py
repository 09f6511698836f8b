"""What every request passes through: the Host and cross-site checks, the browser's rules and the log."""

import ipaddress
import re
import time
import traceback
from collections.abc import Iterable

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ebbtide.server.problems import respond

log = structlog.get_logger(__name__)

_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]]+))(?::\d*)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Perimeter:
    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        self._app = app
        self._hosts = {"localhost", *(host_name(each) for each in hosts)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.monotonic(), None

        async def send_with_rules(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            await (self._refusal(scope) or self._app)(scope, receive, send_with_rules)
        except Exception as error:
            # Its message may quote content.
            place = traceback.extract_tb(error.__traceback__)[-1]
            log.error("request failed", exception=type(error).__name__, at=f"{place.filename}:{place.lineno}")
            if status is None:
                fault = respond(500, "error", "The server has a fault, and its log names the kind.")
                await fault(scope, receive, send_with_rules)
        # The route as it was declared, never the URL: a mistaken client can put anything there.
        grant = scope.get("state", {}).get("grant")
        (log.info if grant or (status or 500) >= 400 else log.debug)(
            "request",
            route=getattr(scope.get("route"), "path", None),
            status=status,
            token_id=grant and str(grant.id),
            duration_ms=round(1_000 * (time.monotonic() - started)),
        )

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = host_name(headers.get("host", ""))
        # DNS rebinding needs a name, so an address is always safe to answer to.
        if host not in self._hosts and not _is_address(host):
            message = "This server does not answer to that name. Start it with `--allow-host NAME`."
            return respond(421, "unknown-host", message)
        if scope["method"] not in ("GET", "HEAD") and _is_cross_site(headers):
            return respond(403, "cross-site", "Pages of other sites may not call this server.")
        return None


def host_name(authority: str) -> str:
    """The host of `HOST[:PORT]`, or nothing if that is not its form."""
    found = _HOST.fullmatch(authority.lower())
    return (found[1] or found[2]).removesuffix(".") if found else ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_cross_site(headers: Headers) -> bool:
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # Browsers send no Sec-Fetch-Site over plain HTTP to another machine.
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
