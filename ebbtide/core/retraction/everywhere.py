"""Retracting a string in every scope: ordinary retractions, under one record that says how far the search got.

The caller's process searches, since no worker may be told the string.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple
from uuid import UUID, uuid4

from ebbtide.core import scopes
from ebbtide.core.retraction import holds, receipts
from ebbtide.core.retraction.progress import Planned
from ebbtide.core.retraction.selecting import Scan, Selector
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View
from ebbtide.domain.everywhere import EverywhereReceipt, Part
from ebbtide.domain.receipt import OUT_OF_REACH, is_authentic
from ebbtide.domain.retraction import Reason, State
from ebbtide.errors import NotFound, Refused, TooLate, WorkFailed
from ebbtide.stores.postgres import Sql

SCOPES_PER_PAGE = 100

Progress = State | Literal["searching"]

# The first of these that any scope is in stands for the whole.
_LEAST_DONE: tuple[State, ...] = ("failed", "held", "awaiting_approval", "waiting", "committed", "undone")
_COLUMNS = """id, reason, ref, undo_window, searched_upto, scopes_searched, times_resumed, undone,
    created_at, searched_at"""
_PARTS = """FROM everywhere_part p, LATERAL (SELECT * FROM retraction WHERE id = p.retraction_id OFFSET 0) r
            WHERE p.everywhere_id = %(id)s"""


class Record(NamedTuple):
    id: UUID
    reason: Reason
    ref: str | None
    undo_window: timedelta | None
    searched_upto: UUID
    scopes_searched: int
    times_resumed: int
    undone: bool
    created_at: datetime
    searched_at: datetime | None


def load(sql: Sql, everywhere_id: UUID) -> Record:
    row = sql.row(f"SELECT {_COLUMNS} FROM everywhere WHERE id = %(id)s", id=everywhere_id)
    if row is None:
        raise NotFound(f"No `retract_everywhere` has the id {everywhere_id}.")
    return Record(*row)


def begin(rt: Runtime, request: holds.Request) -> Record:
    """Open the record, or take over one whose search was cut short. That keeps its reason, ref and window."""
    with rt.db.connect() as sql:
        row = sql.row(
            f"""INSERT INTO everywhere AS e (id, reason, ref, undo_window, searched_upto, created_at)
                VALUES (%(id)s, %(reason)s, %(ref)s, %(window)s, %(start)s, now())
                ON CONFLICT (id) DO UPDATE SET times_resumed = e.times_resumed + 1
                WHERE e.searched_at IS NULL AND NOT e.undone RETURNING {_COLUMNS}""",
            id=request.id,
            reason=request.reason,
            ref=request.ref,
            window=request.undo_window,
            start=scopes.NO_SCOPE,
        )
    if row is None:
        raise Refused(
            f"The search {request.id} has ended. `retraction_everywhere` follows it; a new search needs a new id."
        )
    return Record(*row)


def retract(rt: Runtime, record: Record, selector: Selector) -> Iterator[Planned | None]:
    """Search the remaining scopes. Gives each one's retraction once it holds, or None for one with no match."""
    unrecorded, last = 0, record.searched_upto
    for last, scan in _scans(rt, selector, record.searched_upto):
        unrecorded, made = unrecorded + 1, None
        if scan is not None:
            made, unrecorded = _hold(rt, record, last, scan, unrecorded), 0
        elif unrecorded == SCOPES_PER_PAGE:
            with rt.db.connect() as sql:
                _advance(sql, record, last, unrecorded)
            unrecorded = 0
        yield made
    with rt.db.connect() as sql:
        _advance(sql, record, last, unrecorded, finished=True)


def _hold(rt: Runtime, record: Record, scope_id: UUID, scan: Scan, searched: int) -> Planned | None:
    """The hold and the progress commit together, so a resumed search neither skips nor repeats the scope."""
    request = holds.Request(record.reason, record.ref, record.undo_window, dry_run=False)

    def hold(tx: View) -> Planned | None:
        _advance(tx, record, scope_id, searched)
        if not (targets := scan.targets(tx, record.reason)):
            return None
        _, plan = holds.hold(tx, targets, request)
        tx.execute(
            "INSERT INTO everywhere_part (everywhere_id, retraction_id) VALUES (%(id)s, %(part)s)",
            id=record.id,
            part=request.id,
        )
        return Planned(request.id, scope_id, plan)

    return scopes.across(rt, scope_id, hold)


def preview(rt: Runtime, request: holds.Request, selector: Selector) -> Iterator[Planned | None]:
    """The same for a dry run."""
    for scope_id, scan in _scans(rt, selector, scopes.NO_SCOPE):
        made = None
        if scan is not None:
            with scopes.reading(rt, scope_id) as view:
                targets = scan.targets(view, request.reason)
                retraction_id, plan = holds.hold(view, targets, replace(request, id=uuid4()))
            made = Planned(retraction_id, scope_id, plan)
        yield made


def _scans(rt: Runtime, selector: Selector, after: UUID) -> Iterator[tuple[UUID, Scan | None]]:
    """A scope with no match is never locked, which would make it due for the night."""
    while True:
        with rt.db.connect() as sql:
            page = sql.column(
                f"SELECT id FROM scope WHERE id > %(after)s AND NOT retired ORDER BY id LIMIT {SCOPES_PER_PAGE}",
                after=after,
            )
        if not page:
            return
        for after in page:
            scan = Scan(selector)
            with scopes.reading(rt, after) as view:
                scan.search(view)
                matched = scan.has_matches(view)
            yield after, scan if matched else None


def _advance(sql: Sql, record: Record, upto: UUID, count: int, *, finished: bool = False) -> None:
    if not sql.execute(
        """UPDATE everywhere SET searched_upto = %(upto)s, scopes_searched = scopes_searched + %(count)s,
               searched_at = CASE WHEN %(finished)s THEN now() END
           WHERE id = %(id)s AND times_resumed = %(turn)s AND NOT undone""",
        id=record.id,
        turn=record.times_resumed,
        upto=upto,
        count=count,
        finished=finished,
    ).rowcount:
        raise Refused(f"The search {record.id} was undone, or another caller has taken it over.")


def parts(sql: Sql, everywhere_id: UUID) -> list[UUID]:
    return sql.column(f"SELECT r.id {_PARTS} ORDER BY r.scope_id", id=everywhere_id)


def state(sql: Sql, everywhere_id: UUID) -> Progress:
    record = load(sql, everywhere_id)
    if record.undone or record.searched_at is None:
        return "undone" if record.undone else "searching"
    found = sql.column(f"SELECT DISTINCT r.state {_PARTS}", id=everywhere_id)
    return next((each for each in _LEAST_DONE if each in found), "completed")


def stop(rt: Runtime, everywhere_id: UUID) -> None:
    """Mark it undone, so that a search under way holds nothing more. The caller then undoes the parts."""
    with rt.db.connect() as sql:
        stopped = sql.execute(
            f"""UPDATE everywhere SET undone = true
                WHERE id = %(id)s AND NOT EXISTS (SELECT {_PARTS} AND r.committed_at IS NOT NULL)""",
            id=everywhere_id,
        ).rowcount
    if not stopped:
        raise TooLate(
            f"Part of {everywhere_id} has passed its point of no return. Its other `retractions` can be undone."
        )


def receipt(rt: Runtime, everywhere_id: UUID) -> EverywhereReceipt | None:
    """Made from the scopes' receipts each time, so that it follows a scrub as they do."""
    with rt.db.connect() as sql:
        if state(sql, everywhere_id) != "completed":
            return None
        record, key = load(sql, everywhere_id), receipts.signing_key(rt, sql)
        found: dict[str, Part] = {}
        totals = Counter(targets=0, erased=0)
        for part in parts(sql, everywhere_id):
            document = sql.value("SELECT receipt FROM retraction WHERE id = %(id)s", id=part)
            if not is_authentic(document, key.public_key()):
                raise WorkFailed(f"The receipt of retraction {part} was altered, or another key signed it.")
            totals.update(document["counts"])
            found[document["scope_id"]] = Part(
                retraction_id=str(part),
                counts=document["counts"],
                scrubbed=all(store["scrubbed"] for store in document["stores"].values()),
                signature=document["signature"],
            )
    return EverywhereReceipt(
        everywhere_id=str(everywhere_id),
        reason=record.reason,
        ref=record.ref,
        requested_at=record.created_at,
        searched_at=record.searched_at,
        scopes_searched=record.scopes_searched,
        times_resumed=record.times_resumed,
        counts=totals,
        scopes=found,
        out_of_reach=list(OUT_OF_REACH),
    ).signed(key)
