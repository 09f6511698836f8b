"""The audit trail: a row for each activity attempt, each hashed together with the row before."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from ebbtide.core.runtime import Runtime
from ebbtide.domain.records import AuditRow

_PAGE = 1_000


@dataclass(frozen=True)
class Attempt:
    workflow_id: str
    run_id: str
    activity_id: str
    activity: str
    attempt: int
    scope_ids: list[UUID]
    policy_version: str
    outcome: str
    error_code: str | None = None
    duration_ms: int = 0
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class ChainCheck:
    """`broken_at` is the id of the earliest row that was altered, removed or slipped in."""

    rows: int
    broken_at: int | None


def append(rt: Runtime, attempt: Attempt) -> None:
    """Add the attempt, after a `lost` row for each earlier one that died before it could report."""
    with rt.db.transaction() as sql:
        row_id, previous = sql.row("SELECT audit_rows, audit_hash FROM installation FOR UPDATE")
        reported = sql.value(
            "SELECT coalesce(max(attempt), 0) FROM audit WHERE run_id = %(run)s AND activity_id = %(activity)s",
            run=attempt.run_id,
            activity=attempt.activity_id,
        )
        lost = replace(attempt, outcome="lost", error_code=None, duration_ms=0, counts={})
        for number in range(reported + 1, attempt.attempt + 1):
            row_id += 1
            row = asdict(attempt if number == attempt.attempt else replace(lost, attempt=number))
            row |= {"id": row_id, "at": datetime.now(UTC)}
            previous = _hash(previous, row)
            row |= {"hash": previous, "counts": Jsonb(row["counts"])}
            values = ", ".join(f"%({name})s" for name in row)
            sql.execute(f"INSERT INTO audit ({', '.join(row)}) VALUES ({values})", **row)
        sql.execute(
            "UPDATE installation SET audit_rows = %(id)s, audit_hash = %(hash)s", id=row_id, hash=previous
        )


def rows(rt: Runtime, scope_id: UUID | None = None, after: int = -1) -> Iterator[AuditRow]:
    """The attempts that touched a scope, or all of them, from the oldest on."""
    for row in _scan(rt, scope_id, after):
        yield AuditRow(**{name: getattr(row, name) for name in AuditRow.__dataclass_fields__})


def verify(rt: Runtime) -> ChainCheck:
    """Recompute every hash, and check that the last row and those that receipts name are still there."""
    with rt.db.connect() as sql:
        end = sql.row("SELECT audit_rows, audit_hash FROM installation")
    count, previous = 0, b""
    for count, row in enumerate(_scan(rt, None), start=1):
        fields = row._asdict()
        previous = _hash(previous, {name: value for name, value in fields.items() if name != "hash"})
        if (
            row.id != count
            or row.hash != previous
            or (count == end.audit_rows and previous != end.audit_hash)
        ):
            return ChainCheck(count, count)
    if count < end.audit_rows:
        return ChainCheck(count, count + 1)
    with rt.db.connect() as sql:
        if count > (appended := sql.value("SELECT audit_rows FROM installation")):
            return ChainCheck(count, appended + 1)
        missing = sql.value(
            """SELECT min(row_id) FROM (
                   SELECT (receipt ->> 'audit_row')::bigint AS row_id, decode(receipt ->> 'audit_hash', 'hex') AS hash
                   FROM retraction WHERE receipt IS NOT NULL) r
               WHERE row_id > 0 AND NOT EXISTS (SELECT FROM audit a WHERE a.id = r.row_id AND a.hash = r.hash)"""
        )
    return ChainCheck(count, None if missing is None else min(missing, count + 1))


def _scan(rt: Runtime, scope_id: UUID | None, after: int = -1) -> Iterator[Any]:
    touched = "true" if scope_id is None else "scope_ids @> ARRAY[%(scope)s::uuid]"
    while True:
        with rt.db.connect() as sql:
            page = sql.rows(
                f"SELECT * FROM audit WHERE id > %(after)s AND {touched} ORDER BY id LIMIT {_PAGE}",
                after=after,
                scope=scope_id,
            )
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1].id


def _hash(previous: bytes, row: Mapping[str, Any]) -> bytes:
    fields = {**row, "at": row["at"].astimezone(UTC).isoformat()}
    return hashlib.sha256(previous + json.dumps(fields, sort_keys=True, default=str).encode()).digest()
