"""The API's tokens before another application, such as MCP's, whose every request is about one scope."""

from urllib.parse import unquote_to_bytes

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from ebbtide.core.ops.tokens import Grant
from ebbtide.errors import EbbtideError
from ebbtide.server.access import Access, Backend, admit
from ebbtide.server.problems import Rejected, response_to

SCOPE_HEADER = "Ebbtide-Scope"


class Gate:
    """What it lets through has `grant` and `memory`, the scope, in `request.state`."""

    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self._app, self._backend = app, backend

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            request = Request(scope)
            try:
                grant = await admit(self._backend, request)
                request.state.memory = Access(self._backend, grant).scope(_scope_name(request, grant))
            except EbbtideError as error:
                app = response_to(error)
        await app(scope, receive, send)


def _scope_name(request: Request, grant: Grant) -> str:
    if (given := request.headers.get(SCOPE_HEADER)) is not None:
        try:
            return unquote_to_bytes(given.encode("latin-1")).decode()
        except UnicodeError:
            raise Rejected(
                400, "no-scope", f"{SCOPE_HEADER} must be UTF-8, and may be percent-encoded."
            ) from None
    if grant.named_scope is None:
        raise Rejected(400, "no-scope", f"This token names no single scope. Send the header {SCOPE_HEADER}.")
    return grant.named_scope
