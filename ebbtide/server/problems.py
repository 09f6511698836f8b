"""Errors as responses. None repeats any part of the request, not even the name of an unknown field."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from ebbtide.errors import ConfigurationError, EbbtideError, InvalidInput, NotFound, Refused, Unavailable


class Problem(BaseModel):
    code: str = Field(description="Stable, and meant for programs.")
    message: str = Field(description="The cause, and what to do about it.")


class Rejected(EbbtideError):
    """A refusal that is HTTP's own, and has no counterpart in the client."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers


_STATUS = {InvalidInput: 422, NotFound: 404, Refused: 409, Unavailable: 503, ConfigurationError: 503}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body is not JSON in UTF-8.",
        401: "The token is missing, unknown, expired or revoked.",
        403: "The token's role or scopes do not allow this.",
        404: "Nothing that this token may read has that id or key.",
        408: "The body took too long to arrive.",
        409: "The present state forbids it. Nothing was written.",
        413: "The body is too large or nested too deep.",
        415: "The body is not marked as application/json.",
        422: "An argument cannot be used as given. Nothing was written.",
        429: "The token is over its rate limit, or too many requests wait for background work. See Retry-After.",
        500: "Background work failed, or the server has a fault.",
        503: "A service is not answering, or the installation needs an operator.",
    }.items()
}


def respond(status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"code": code, "message": message}, status, headers or _HEADERS.get(status))


def response_to(error: EbbtideError) -> JSONResponse:
    if isinstance(error, Rejected):
        return respond(error.status, error.code, str(error), error.headers)
    status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 500)
    return respond(status, error.code, str(error))


async def from_ebbtide(_: Request, error: EbbtideError) -> JSONResponse:
    return response_to(error)


async def from_router(_: Request, error: HTTPException) -> JSONResponse:
    phrase = HTTPStatus(error.status_code).phrase
    code = "no-such-route" if error.status_code == 404 else phrase.lower().replace(" ", "-")
    message = f"{phrase}. /openapi.json lists the routes, and all of those under /v1 take POST."
    return respond(error.status_code, code, message, error.headers)


async def from_validation(_: Request, error: RequestValidationError) -> JSONResponse:
    problem = error.errors()[0]
    path, said = problem["loc"][1:], f": {problem['msg']}"
    if problem["type"] == "extra_forbidden" or (problem["type"] == "string_unicode" and not path):
        path, said = path[:-1], " has a field that is not known. /openapi.json lists the fields"
    elif problem["type"] == "value_error":
        said = f" {problem['ctx']['error']}"
    # Below these, the names are the caller's own.
    depth = next((place + 1 for place, part in enumerate(path) if part in ("metadata", "where")), len(path))
    place = f"`{'.'.join(map(str, path[:depth]))}`" if path else "The body"
    return respond(422, InvalidInput.code, f"{place}{said}.")
