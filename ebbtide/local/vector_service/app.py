"""The HTTP side: the API key, the size limit and Qdrant's envelope."""

import hmac
import sys
import time
import traceback

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ebbtide.local.vector_service.catalog import Catalog
from ebbtide.local.vector_service.refusal import Refusal
from ebbtide.local.vector_service.routes import ROUTES

MAX_BODY_BYTES = 32 * 1024 * 1024
# Every write is waited for, whatever `wait` says.
QUERY_STRINGS = (b"", b"wait=true", b"wait=false")


def create_app(catalog: Catalog, api_key: str) -> ASGIApp:
    async def answer(request: Request) -> object:
        if not hmac.compare_digest(request.headers.get("api-key", "").encode(), api_key.encode()):
            raise Refusal(401, "Must provide a valid API key.")
        parts, name = request.scope["path"].split("/"), ""
        if len(parts) > 2 and parts[1] == "collections":
            name, parts[2] = parts[2], "{name}"
        handler = ROUTES.get((request.method, "/".join(parts)))
        if handler is None or request.scope["query_string"] not in QUERY_STRINGS:
            raise Refusal(501, "The local vector service does not implement this route or its parameters.")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise Refusal(413, f"A request is at most {MAX_BODY_BYTES} bytes. Send smaller batches.")
        return await handler(catalog, name, bytes(body))

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        envelope: dict[str, object]
        try:
            status, envelope = 200, {"result": await answer(Request(scope, receive)), "status": "ok"}
        except ClientDisconnect:
            return
        except Refusal as refusal:
            status, envelope = refusal.status, {"status": {"error": str(refusal)}}
        except Exception as error:
            # The exception's own text could quote the request.
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
            print(f"{cause}, at\n{''.join(traceback.format_tb(error.__traceback__))}", file=sys.stderr)
            status, envelope = 500, {"status": {"error": f"Service internal error: {cause}"}}
        envelope["time"] = time.perf_counter() - started
        await Response(to_json(envelope), status, media_type="application/json")(scope, receive, send)

    return app
