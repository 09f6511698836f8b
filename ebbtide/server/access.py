"""Who is calling, and what they may reach. The token and its role are checked before the body is read."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool

from ebbtide import Client, Scope
from ebbtide.client.sync import runtime_of
from ebbtide.core.ops import tokens
from ebbtide.core.ops.tokens import Grant, Role
from ebbtide.core.runtime import Runtime
from ebbtide.server.body import JsonRequest
from ebbtide.server.problems import DOCUMENTED, Rejected

F = TypeVar("F", bound=Callable[..., Any])

# Of the server's 40 threads, so that the rest stay free for calls that answer at once.
MAX_WAITING = 16

_bearer = HTTPBearer(auto_error=False, scheme_name="token", description="From `ebbtide token create`.")


class Backend:
    """What all requests share."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._waiting = threading.BoundedSemaphore(MAX_WAITING)

    def runtime(self) -> Runtime:
        return runtime_of(self.client)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        if not self._waiting.acquire(blocking=False):
            raise Rejected(429, "busy", f"{MAX_WAITING} requests are waiting already. Try again shortly.")
        try:
            yield
        finally:
            self._waiting.release()


@dataclass(frozen=True)
class Access:
    backend: Backend
    grant: Grant

    @property
    def sees_forgotten(self) -> bool:
        """Those who may restore a forgotten memory may read it."""
        return self.grant.has_role("reviewer")

    def scope(self, name: str, include: list[str] | None = None) -> Scope:
        for each in (name, *(include or ())):
            self._require(each)
        return self.backend.client.scope(name, include=include)

    def runtime_for(self, name: str) -> Runtime:
        """The stores, for a read of this scope that the client has no verb for."""
        self._require(name)
        return self.backend.runtime()

    def _require(self, name: str) -> None:
        """The refusal is the same whether or not the scope exists."""
        if not self.grant.opens(name):
            raise Rejected(403, "scope-forbidden", "This token does not open that scope.")


async def _access(request: Request, _: Annotated[object, Security(_bearer)]) -> Access:
    return Access(request.app.state.backend, request.state.grant)


Caller = Annotated[Access, Depends(_access)]


class Verbs:
    """A group of routes. None can be added without naming the least role that may call it."""

    def __init__(self, title: str) -> None:
        self.router = APIRouter(prefix="/v1", tags=[title], responses=DOCUMENTED)

    def __call__(self, path: str, role: Role) -> Callable[[F], F]:
        def add(endpoint: F) -> F:
            self.router.add_api_route(
                f"/{path}",
                endpoint,
                methods=["POST"],
                operation_id=path.replace("/", "_"),
                summary=path,
                openapi_extra={"x-role": role},
                route_class_override=_Guarded,
            )
            return endpoint

        return add


class _Guarded(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()
        role: Role = (self.openapi_extra or {})["x-role"]

        async def guarded(request: Request) -> Response:
            grant = await admit(request.app.state.backend, request)
            if not grant.has_role(role):
                raise Rejected(
                    403, "role-forbidden", f"This needs the role `{role}`, and the token has `{grant.role}`."
                )
            checked = JsonRequest(request.scope, request.receive)
            if self.body_field is not None:
                await checked.load()
            return await handle(checked)

        return guarded


async def admit(backend: Backend, request: Request) -> Grant:
    """What the request's token allows, once the request has been counted against its rate limit."""
    if (given := await _bearer(request)) is None:
        raise Rejected(
            401, "unauthorized", "Send `Authorization: Bearer TOKEN`, from `ebbtide token create`."
        )

    def check() -> Grant:
        rt = backend.runtime()
        if (grant := tokens.authenticate(rt, given.credentials)) is None:
            raise Rejected(401, "unauthorized", "That token is unknown, expired or revoked.")
        request.state.grant = grant
        if wait_s := tokens.spend(rt, grant):
            message = f"This token's limit is {grant.rate_limit:,} a minute. Try again in {wait_s} s."
            raise Rejected(429, "rate-limited", message, {"Retry-After": str(wait_s)})
        return grant

    return await run_in_threadpool(check)
