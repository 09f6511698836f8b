"""Limits on what callers pass in, as pydantic types. No message repeats the value."""

import json
import re
from datetime import datetime, timedelta
from functools import cache
from typing import Annotated, Any, TypeVar
from uuid import UUID

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError

from ebbtide.domain import zones
from ebbtide.errors import InvalidInput, NotFound

MAX_TEXT_CHARS = 100_000
MAX_NAME_CHARS = 512
MAX_METADATA_BYTES = 256_000
MAX_CACHE_VALUE_BYTES = 4_000_000
MAX_JSON_DEPTH = 32
MAX_IDS = 100_000
MAX_INCLUDED = 32
MAX_BATCH = 100_000
MAX_DURATION = timedelta(days=36_500)

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SHORT_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])")
_UNIT_S = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}

M = TypeVar("M", bound=BaseModel)


def _storable(text: str) -> str:
    if found := _UNSTORABLE.search(text):
        what = "a NUL byte" if found.group() == "\0" else "half of a surrogate pair"
        raise ValueError(f"has {what} at position {found.start()}; remove it")
    return text


def _words(limit: int) -> BeforeValidator:
    def check(text: Any) -> str:
        if not isinstance(text, str):
            raise ValueError(f"must be a string, not {type(text).__name__}")
        if len(text) > limit:
            raise ValueError(f"has {len(text):,} characters, and the limit is {limit:,}; shorten or split it")
        if not text.strip():
            raise ValueError("is empty; give it some words")
        return _storable(text)

    return BeforeValidator(check)


def _identifier(pattern: str, example: str) -> BeforeValidator:
    """These reach audit rows and receipts, so they have no room for a sentence or an email address."""

    def check(text: Any) -> str:
        if not isinstance(text, str) or not re.fullmatch(pattern, text):
            raise ValueError(
                f"outlives erasure, so it must be a short code with no spaces, such as {example}"
            )
        return text

    return BeforeValidator(check, json_schema_input_type=Annotated[str, Field(pattern=f"^{pattern}$")])


def _aware(moment: datetime) -> datetime:
    if moment.utcoffset() is None:
        raise ValueError("has no time zone; add one, as in 2026-03-01T09:00:00+00:00 or tzinfo=datetime.UTC")
    if not 2 <= moment.year <= 9_000:
        raise ValueError("must lie between the years 2 and 9000")
    return zones.fixed(moment)


def _zone(name: str) -> str:
    zones.named(name)
    return name


def _short_duration(value: Any) -> Any:
    found = _SHORT_DURATION.fullmatch(value.strip().lower()) if isinstance(value, str) else None
    return float(found[1]) * _UNIT_S[found[2]] if found else value


def _walk(value: Any, depth: int) -> None:
    if depth > MAX_JSON_DEPTH:
        raise ValueError(f"is nested more than {MAX_JSON_DEPTH} deep; flatten it")
    if isinstance(value, str):
        _storable(value)
    elif isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise ValueError("must have strings as its keys")
        for item in (*value, *value.values()):
            _walk(item, depth + 1)
    elif isinstance(value, list | tuple):
        for item in value:
            _walk(item, depth + 1)


def _json(limit_bytes: int) -> AfterValidator:
    def check(value: Any) -> Any:
        _walk(value, 0)
        try:
            encoded = json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except (TypeError, ValueError):
            raise ValueError(
                "must be JSON: strings, finite numbers, booleans, None, lists and dicts"
            ) from None
        if len(encoded) > limit_bytes:
            raise ValueError(f"takes {len(encoded):,} bytes as JSON, and the limit is {limit_bytes:,}")
        return json.loads(encoded)

    return AfterValidator(check)


def _ids(value: Any) -> Any:
    """One id, one thing with an `id`, or any iterable of either."""
    if value is None:
        return ()
    one = isinstance(value, str | UUID) or hasattr(value, "id") or not hasattr(value, "__iter__")
    try:
        return tuple(dict.fromkeys(map(as_id, [value] if one else value)))
    except NotFound:
        raise ValueError("must be ids, as `remember` and `recall` give them") from None


Text = Annotated[str, _words(MAX_TEXT_CHARS)]
Name = Annotated[str, _words(MAX_NAME_CHARS)]
Label = Annotated[str, _identifier(r"[A-Za-z0-9#][A-Za-z0-9_.:/#-]{0,63}", "GDPR-1042")]
StrategyName = Annotated[
    str, _identifier(r"[A-Za-z][A-Za-z0-9_.:/-]{0,63}(@[A-Za-z0-9_.-]{1,16})?", "profile@2")
]
Share = Annotated[float, Field(ge=0, le=1)]
Instant = Annotated[datetime, AfterValidator(_aware)]
ZoneName = Annotated[str, AfterValidator(_zone)]
Duration = Annotated[timedelta, Field(ge=timedelta(0), le=MAX_DURATION), BeforeValidator(_short_duration)]
PositiveDuration = Annotated[
    timedelta, Field(gt=timedelta(0), le=MAX_DURATION), BeforeValidator(_short_duration)
]
Metadata = Annotated[dict[str, Any], _json(MAX_METADATA_BYTES)]
CacheValue = Annotated[Any, _json(MAX_CACHE_VALUE_BYTES)]
Ids = Annotated[tuple[UUID, ...], Field(max_length=MAX_IDS), BeforeValidator(_ids)]
Included = Annotated[
    tuple[Name, ...],
    Field(max_length=MAX_INCLUDED),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


def as_id(value: object) -> UUID:
    """An id from its text, or from anything that has one."""
    try:
        return UUID(str(getattr(value, "id", value)).strip())
    except ValueError:
        raise NotFound(
            "That is not an id. Ids are UUIDs, as `remember`, `recall` and `find` give them."
        ) from None


def validated(model: type[M], values: Any) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise _explained(error, known=", ".join(model.model_fields)) from None


def checked(name: str, type_: Any, value: Any) -> Any:
    """`value` as `type_`, or InvalidInput that names the argument."""
    try:
        return _adapter(type_).validate_python(value)
    except ValidationError as error:
        raise _explained(error, name) from None


@cache
def _adapter(type_: Any) -> TypeAdapter[Any]:
    return TypeAdapter(type_)


def _explained(error: ValidationError, name: str = "", known: str = "") -> InvalidInput:
    problem = error.errors(include_input=False)[0]
    name = name or (str(problem["loc"][0])[:40] if problem["loc"] else "the value")
    if problem["type"] == "extra_forbidden":
        return InvalidInput(f"`{name}` is not known. Choose from: {known}.")
    if problem["type"] == "value_error":
        return InvalidInput(f"`{name}` {problem['ctx']['error']}.")
    return InvalidInput(f"`{name}`: {problem['msg']}.")
