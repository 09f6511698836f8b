"""What a ledger holds, wherever it is kept: JSON Lines, of which the first names it and each other is an entry."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Annotated, Literal
from uuid import UUID, uuid4

from pydantic import Field, TypeAdapter, ValidationError

from ebbtide.domain.retraction import Reason

HEADER_START = b'{"format": 1, "ledger": "'
MAX_HEADER_BYTES = 1_000


@dataclass(frozen=True)
class Erasure:
    scope_id: UUID
    reason: str
    ids: list[UUID]
    retraction_id: UUID | None = None
    event: Literal["erased"] = "erased"


@dataclass(frozen=True)
class Held:
    """A retraction was asked for: of `ids`, or of all up to `cutoff` that was written by `newest_write`."""

    scope_id: UUID
    retraction_id: UUID
    reason: Reason
    ref: str | None
    undo_until: datetime
    sinks: list[str]
    ids: list[UUID]
    cutoff: int | None
    newest_write: datetime | None
    # For each of `ids` that a strategy wrote again, the erased conclusions in whose place it stands.
    forerunners: dict[UUID, list[UUID]] = field(default_factory=dict)
    event: Literal["held"] = "held"


@dataclass(frozen=True)
class Undone:
    scope_id: UUID
    retraction_id: UUID
    event: Literal["undone"] = "undone"


@dataclass(frozen=True)
class Revoked:
    token_id: UUID
    at: datetime
    event: Literal["revoked"] = "revoked"


Entry = Erasure | Held | Undone | Revoked


@cache
def _codec() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="event")])


def line_of(entry: Entry) -> bytes:
    return _codec().dump_json(entry) + b"\n"


def parse(line: bytes) -> Entry | None:
    try:
        return _codec().validate_json(line)
    except ValidationError:
        return None


def new_header() -> bytes:
    return HEADER_START + f'{uuid4()}"}}\n'.encode()


def id_in(header: bytes) -> UUID | None:
    """None if that is not a ledger's header."""
    try:
        return UUID(json.loads(header)["ledger"]) if header.startswith(HEADER_START) else None
    except ValueError:
        return None
