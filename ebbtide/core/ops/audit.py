"""The audit trail: a row for each activity attempt, each hashed together with the row before."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice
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
    """`broken_at` is the id of the earliest row that was altered, removed or slipped in.

    `trimmed` counts the rows that retention has removed from the start, which `rows` leaves out.
    """

    rows: int
    broken_at: int | None
    trimmed: int = 0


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
            row |= {"id": row_id, "at": rt.clock().astimezone(UTC)}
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


def trim(rt: Runtime, before: datetime) -> int:
    """Remove the rows from before this time. It stops at a break in the chain, which is evidence."""
    removed = 0
    while True:
        with rt.db.connect() as sql:
            start, previous = sql.row("SELECT audit_trimmed, audit_trimmed_hash FROM installation")
        last = start
        for row in islice(_scan(rt, None, start), _PAGE):
            if row.at >= before or not _follows(row, last, previous):
                break
            last, previous = row.id, row.hash
        if last == start:
            return removed
        with rt.db.transaction() as sql:
            if sql.execute(
                """UPDATE installation SET audit_trimmed = %(last)s, audit_trimmed_hash = %(hash)s
                   WHERE audit_trimmed = %(start)s""",
                last=last,
                hash=previous,
                start=start,
            ).rowcount:
                removed += sql.execute(
                    "DELETE FROM audit WHERE id > %(start)s AND id <= %(last)s", start=start, last=last
                ).rowcount


def verify(rt: Runtime) -> ChainCheck:
    """Recompute every hash, and check that the last row and those that receipts name are still there."""
    while True:
        check = _check(rt)
        with rt.db.connect() as sql:
            # A trim that overtakes the check looks like a break.
            if check.broken_at is None or check.trimmed == sql.value(
                "SELECT audit_trimmed FROM installation"
            ):
                return check


def _check(rt: Runtime) -> ChainCheck:
    with rt.db.connect() as sql:
        ends = sql.row("SELECT audit_trimmed, audit_trimmed_hash, audit_rows, audit_hash FROM installation")
    last, previous = ends.audit_trimmed, ends.audit_trimmed_hash

    def found(broken_at: int | None) -> ChainCheck:
        return ChainCheck(last - ends.audit_trimmed, broken_at, ends.audit_trimmed)

    for row in _scan(rt, None):
        follows = _follows(row, last, previous)
        last, previous = last + 1, row.hash
        if not follows or (last == ends.audit_rows and previous != ends.audit_hash):
            return found(last)
    if last < ends.audit_rows:
        return found(last + 1)
    with rt.db.connect() as sql:
        if last > (appended := sql.value("SELECT audit_rows FROM installation")):
            return found(appended + 1)
        missing = sql.value(
            """SELECT min(row_id) FROM (
                   SELECT (receipt ->> 'audit_row')::bigint AS row_id, decode(receipt ->> 'audit_hash', 'hex') AS hash
                   FROM retraction WHERE receipt IS NOT NULL) r
               WHERE row_id > %(trimmed)s
                 AND NOT EXISTS (SELECT FROM audit a WHERE a.id = r.row_id AND a.hash = r.hash)""",
            trimmed=ends.audit_trimmed,
        )
    return found(None if missing is None else min(missing, last + 1))


def _follows(row: Any, last_id: int, last_hash: bytes) -> bool:
    fields = {name: value for name, value in row._asdict().items() if name != "hash"}
    return bool(row.id == last_id + 1 and row.hash == _hash(last_hash, fields))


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
