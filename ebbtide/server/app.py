"""The application: the API, its health checks and the console's files."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from ebbtide import Client
from ebbtide.errors import EbbtideError
from ebbtide.server import problems
from ebbtide.server.access import Backend
from ebbtide.server.perimeter import Perimeter
from ebbtide.server.routes import (
    caching,
    conversations,
    everywhere,
    explaining,
    identity,
    observing,
    operating,
    reading,
    retracting,
    reviewing,
    writing,
)

_CONSOLE = Path(__file__).with_name("console")
_DESCRIPTION = """Memory for LLM agents that stays current and can take things back.

Every call is a POST with a JSON body, so that scope names and queries stay out of URLs and logs.
`x-role` on an operation is the least role that may call it: agent, then reviewer, then operator."""


class Health(BaseModel):
    status: Literal["ok"]


def build(client: Client, hosts: Iterable[str] = ()) -> FastAPI:
    """`hosts` are the names that it answers to, besides localhost and any IP address."""
    app = FastAPI(
        title="Ebbtide",
        version=version("ebbtide"),
        description=_DESCRIPTION,
        # Both pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    backend = app.state.backend = Backend(client)
    app.add_middleware(Perimeter, hosts=list(hosts))
    app.exception_handler(EbbtideError)(problems.from_ebbtide)
    app.exception_handler(HTTPException)(problems.from_router)
    app.exception_handler(RequestValidationError)(problems.from_validation)
    for group in (
        observing,
        writing,
        reading,
        conversations,
        explaining,
        caching,
        reviewing,
        retracting,
        everywhere,
        operating,
        identity,
    ):
        app.include_router(group.verb.router)

    @app.get("/healthz", tags=["Health"], operation_id="healthz")
    async def alive() -> Health:
        """The process answers."""
        return Health(status="ok")

    @app.get("/readyz", tags=["Health"], operation_id="readyz", responses={503: problems.DOCUMENTED[503]})
    def ready() -> Health:
        """Postgres answers and has this release's schema. Writes and recalls go on without the rest."""
        backend.runtime().db.require_schema()
        return Health(status="ok")

    @app.get("/", include_in_schema=False)
    async def console() -> FileResponse:
        return FileResponse(_CONSOLE / "index.html")

    app.mount("/console", StaticFiles(directory=_CONSOLE))
    return app
