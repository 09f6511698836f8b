"""The client's argument types as JSON carries them: nothing is coerced, and the schema shows each limit."""

import re
from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import islice
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, Strict, WithJsonSchema

from ebbtide.domain import checks

T = TypeVar("T")

MAX_PAGE = 500
MAX_WAIT = timedelta(seconds=60)
_WRITTEN_DURATION = r"^([0-9]{1,9}(\.[0-9]+)? ?[smhdw]|P[0-9.YMWDTHS]+)$"


def _words(limit: int) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "minLength": 1, "maxLength": limit, "pattern": r"^[^\x00]*$"})


def _written_time(value: Any) -> Any:
    """pydantic would also take a number, even inside a string, and guess its unit."""
    if not (isinstance(value, str) and re.match(r"\d{4}-", value)):
        raise ValueError("must be a time such as 2026-03-01T09:00:00Z")
    return value


def _whole(value: Any) -> Any:
    """JSON has one kind of number, and some languages write 5 as 5.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _duration(shortest: timedelta, longest: timedelta) -> WithJsonSchema:
    seconds = {"type": "number", "minimum": shortest.total_seconds(), "maximum": longest.total_seconds()}
    written = {"type": "string", "pattern": _WRITTEN_DURATION, "examples": ["30s"]}
    description = 'Seconds, a short form such as "90s", "12h" or "30d", or an ISO 8601 duration.'
    return WithJsonSchema({"anyOf": [seconds, written], "description": description})


def _as_duration() -> BeforeValidator:
    def check(value: Any) -> Any:
        if type(value) in (int, float) or (isinstance(value, str) and re.fullmatch(_WRITTEN_DURATION, value)):
            return value
        raise ValueError('must be a number of seconds, or a string such as "90s", "12h" or "30d"')

    return BeforeValidator(check)


_UUID = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"

Text = Annotated[checks.Text, _words(checks.MAX_TEXT_CHARS)]
Name = Annotated[checks.Name, _words(checks.MAX_NAME_CHARS)]
Id = Annotated[str, Field(pattern=_UUID, json_schema_extra={"format": "uuid"})]
Ids = Annotated[list[Id], Field(max_length=checks.MAX_IDS, fail_fast=True)]
Whole = BeforeValidator(_whole)
Instant = Annotated[checks.Instant, Strict(False), BeforeValidator(_written_time)]
Duration = Annotated[
    checks.Duration, Strict(False), _as_duration(), _duration(timedelta(0), checks.MAX_DURATION)
]
Lifetime = Annotated[
    checks.PositiveDuration,
    Strict(False),
    _as_duration(),
    _duration(timedelta.resolution, checks.MAX_DURATION),
]


def _short_wait(wait: timedelta) -> timedelta:
    if wait > MAX_WAIT:
        raise ValueError(f"may be at most {MAX_WAIT.total_seconds():g} s; ask again when that has passed")
    return wait


Wait = Annotated[Duration, AfterValidator(_short_wait), _duration(timedelta(0), MAX_WAIT)]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    def arguments(self, *without: str) -> dict[str, Any]:
        """What was given for the client's verb, which has the defaults for the rest."""
        return {
            name: value
            for name, value in self
            if value is not None and name not in ("scope", "include", *without)
        }


class InScope(Body):
    scope: Name


class InScopes(InScope):
    include: list[Name] | None = Field(
        default=None,
        max_length=checks.MAX_INCLUDED,
        description="Other scopes to search, or that `sources` are in. The token must open each.",
    )


class OneId(InScope):
    id: Id


class Paged(Body):
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE), Whole] = 100
    after: Id | None = Field(default=None, description="The `next` of the page before.")


class PagedInScope(Paged, InScope):
    pass


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last.")


def page(items: Iterable[T], limit: int, cursor: Callable[[Any], str] = lambda item: str(item.id)) -> Page[T]:
    taken = list(islice(items, limit + 1))
    return Page(items=taken[:limit], next=cursor(taken[limit - 1]) if len(taken) > limit else None)
