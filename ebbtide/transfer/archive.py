"""The records of an export: a header, memories and tombstones in order of writing, proposals, and an end."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field

from ebbtide.domain.checks import (
    MAX_IDS,
    CacheValue,
    Instant,
    Label,
    Metadata,
    Name,
    Share,
    StrategyName,
    Text,
    checked,
    validated,
)
from ebbtide.domain.policy import Policy
from ebbtide.domain.records import Kind, Role, Status, Tier
from ebbtide.domain.zones import MAX_OFFSET_MINUTES
from ebbtide.errors import InvalidInput
from ebbtide.transfer.rows import BadRow, Row, at_line

FORMAT = "ebbtide-export"
VERSION = 2

Count = Annotated[int, Field(ge=0, lt=2**31)]
Detail = Annotated[dict[str, Any], AfterValidator(lambda value: checked("it", CacheValue, value))]
IdList = Annotated[list[UUID], Field(max_length=MAX_IDS)]


class Header(BaseModel):
    type: Literal["header"] = "header"
    format: str = FORMAT
    version: int = VERSION
    exported_at: Instant
    policy: dict[str, Any]


class Event(BaseModel):
    at: Instant
    action: Label
    reason: Label
    detail: Detail
    policy_version: Label


class FarSource(BaseModel):
    """A source in another scope. `retractions` is None if it could be read, and else lists those outlived."""

    id: UUID
    retractions: IdList | None = None


class Node(BaseModel):
    id: UUID
    status: Status
    tier: Tier
    confidence: Share
    importance: Share
    pinned: bool
    endorsed: bool
    valid_from: Instant
    valid_to: Instant | None
    superseded_by: UUID | None
    created_at: Instant
    confirmed_at: Instant
    group: UUID | None
    strategy: StrategyName | None
    sources: IdList
    roots: IdList
    events: list[Event]
    # The work that the write workflow still owed it.
    pending: list[Literal["detect", "extract", "regenerate"]]
    # Since version 2: the earlier version whose key or metadata it took over.
    copied_from: UUID | None = None
    far_sources: Annotated[list[FarSource], Field(max_length=MAX_IDS)] = []


class Tombstone(Node):
    """An erased memory, or a cache entry that lineage runs through. It has no content."""

    type: Literal["tombstone"] = "tombstone"
    kind: Kind | Literal["cache"]
    erased_at: Instant | None


class Memory(Node):
    type: Literal["memory"] = "memory"
    text: Text
    kind: Kind
    key: Name | None
    session: Name | None
    environment: Name | None
    metadata: Metadata
    stale: bool
    helped: Count
    misled: Count
    expires_at: Instant | None
    deleted_at: Instant | None
    recalls: Count | None
    recalled_at: Instant | None
    # Version 2 adds these.
    role: Role | None = None
    speaker: Name | None = None
    subject: Name | None = None
    attribute: Name | None = None
    value: Name | None = None
    outdated_with: Annotated[list[tuple[UUID, UUID]], Field(max_length=MAX_IDS)] = []
    # Apart from `valid_from`, whose text cannot tell an offset of nought from none.
    offset_minutes: Annotated[int, Field(ge=-MAX_OFFSET_MINUTES, le=MAX_OFFSET_MINUTES)] | None = None


class Proposal(BaseModel):
    type: Literal["proposal"] = "proposal"
    id: UUID
    action: Label
    memory_id: UUID
    other_id: UUID | None
    reason: Label
    detail: Detail
    basis: Text | None
    state: Literal["open", "approved", "rejected"]
    created_at: Instant
    decided_at: Instant | None
    change: Detail | None
    decided_by: Name | None
    note: Text | None


class End(BaseModel):
    """Shows that the export ran to its end, and that the file was not cut short."""

    type: Literal["end"] = "end"


Record = Header | Memory | Tombstone | Proposal | End
_TYPES: dict[str, type[Record]] = {"memory": Memory, "tombstone": Tombstone, "proposal": Proposal, "end": End}


def read(rows: Iterable[Row]) -> Iterator[Header | Memory | Tombstone | Proposal]:
    """The records, each checked, with sources before what was made from them."""
    seen: set[UUID] = set()
    record: Record | None = None
    line = 0
    for row in rows:
        line = row.line
        with at_line(line):
            if isinstance(record, End):
                raise InvalidInput("the export has ended before it. Import each export by itself.")
            record = _header(row.fields) if record is None else _record(row.fields, seen)
        if not isinstance(record, End):
            yield record
    if not isinstance(record, End):
        raise BadRow(line, "the export stops here, without its end record. Export it again.")


def _header(fields: dict[str, Any]) -> Header:
    if fields.get("version") not in range(1, VERSION + 1):
        raise InvalidInput(f"this release reads exports up to version {VERSION}. Upgrade Ebbtide.")
    header = validated(Header, fields)
    policy = validated(Policy, header.policy).model_dump(mode="json", exclude_unset=True)
    return header.model_copy(update={"policy": policy})


def _record(fields: dict[str, Any], seen: set[UUID]) -> Record:
    if (model := _TYPES.get(str(fields.get("type")))) is None:
        raise InvalidInput(f"`type` must be one of {', '.join(_TYPES)}.")
    record = validated(model, fields)
    if isinstance(record, Proposal) and record.action == "retract":
        raise InvalidInput("a retraction's approval belongs to the stack that holds it. Remove the line.")
    if isinstance(record, Node):
        if record.id in seen:
            raise InvalidInput(f"an earlier line has the id {record.id} too.")
        if missing := [each for each in (*record.sources, record.copied_from) if each and each not in seen]:
            raise InvalidInput(
                f"its source {missing[0]} is on no earlier line. Keep an export whole and in order."
            )
        seen.add(record.id)
    return record
