"""Reads for a caller that takes one page at a time and keeps nothing open between them."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from ebbtide.core.memories import filters, proposals, read
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.core.scopes import reading as viewing
from ebbtide.domain.records import Memory, Proposal
from ebbtide.domain.strategies import PASSAGE

_PAGE = 200
_MEMORIES_PER_PAGE = 500
_COLUMNS = {"status": "m.status", "tier": "m.tier", "kind": "m.kind", "session": "c.session"}
# Passages would repeat their turns.
_NO_PASSAGE = f"m.strategy IS DISTINCT FROM '{PASSAGE}'"
_LATER = """AND (created_at, id) > (
    SELECT created_at, id FROM proposal WHERE id = %(after)s AND scope_id = %(scope)s)"""
_EARLIER = "AND (created_at, id) < (SELECT created_at, id FROM retraction WHERE id = %(after)s)"


def scope_id_of(rt: Runtime, some_id: UUID) -> UUID:
    """The scope of a memory or a retraction. Any other id is taken for a scope's own."""
    with rt.db.connect() as sql:
        found: UUID = sql.value(
            """SELECT coalesce((SELECT scope_id FROM memory WHERE id = %(id)s),
                               (SELECT scope_id FROM retraction WHERE id = %(id)s), %(id)s)""",
            id=some_id,
        )
    return found


def census(view: View) -> dict[str, int]:
    """The number of live memories in each tier, as `listing` gives them."""
    return {"hot": 0, "warm": 0, "cold": 0} | dict(
        view.rows(
            f"""SELECT m.tier, count(*) FROM visible m
                WHERE m.scope_id = %(scope)s AND m.shelf IS NOT NULL AND {read.LIVE} AND {_NO_PASSAGE}
                GROUP BY m.tier"""
        )
    )


def listing(
    rt: Runtime, ref: ScopeRef, columns: dict[str, Any], where: dict[str, Any], after: UUID | None = None
) -> Iterator[Memory]:
    """Every live memory that matches, in order of writing, a page at a time."""
    matching = filters.Condition(where)
    tests = [
        read.LIVE,
        _NO_PASSAGE,
        "m.seq > %(seq)s AND c.seq > %(seq)s",
        *(f"{_COLUMNS[name]} = %({name})s" for name in columns),
        matching.sql if where else "true",
    ]
    condition = f"{' AND '.join(tests)} ORDER BY m.seq LIMIT {_MEMORIES_PER_PAGE}"
    seq = 0
    if after is not None:
        with viewing(rt, ref) as view:
            seq = view.value("SELECT seq FROM memory WHERE id = %(id)s AND scope_id = %(scope)s", id=after)
        if seq is None:
            raise read.missing(after)
    while True:
        with viewing(rt, ref) as view:
            page = read.select(view, condition, seq=seq, **columns, **matching.params)
        yield from page.values()
        if len(page) < _MEMORIES_PER_PAGE:
            return
        seq = max(page)


def newest(rt: Runtime, ref: ScopeRef, where: dict[str, Any], page_size: int) -> Iterator[Memory]:
    """The live memories that match and are not closed, from the last written back."""
    matching, size = filters.Condition(where), min(page_size, _MEMORIES_PER_PAGE)
    condition = f"""{read.LIVE} AND m.status <> 'closed' AND m.seq < %(seq)s AND c.seq < %(seq)s
        AND {matching.sql} ORDER BY m.seq DESC LIMIT %(size)s"""
    seq = 2**63 - 1
    while True:
        with viewing(rt, ref) as view:
            page = read.select(view, condition, seq=seq, size=size, **matching.params)
        yield from page.values()
        if not page or len(page) < size:
            return
        seq = min(page)


def queue(rt: Runtime, ref: ScopeRef, state: str, after: UUID | None) -> Iterator[Proposal]:
    """A scope's proposals from the oldest on. `after` keeps its place once it is decided."""
    while True:
        with viewing(rt, ref) as view:
            ids = view.column(
                f"""SELECT id FROM proposal WHERE scope_id = %(scope)s AND state = %(state)s
                    {_LATER if after else ""}
                    ORDER BY created_at, id LIMIT {_PAGE}""",
                state=state,
                after=after,
            )
            page = proposals.select(view, "p.id = ANY(%(ids)s)", ids=ids)
        yield from page
        if len(ids) < _PAGE:
            return
        after = ids[-1]


def retractions(rt: Runtime, columns: dict[str, Any], after: UUID | None) -> Iterator[list[Any]]:
    """Pages of the retractions whose columns equal `columns`, from the newest on."""
    matching = " AND ".join(["true", *(f"{name} = %({name})s" for name in columns)])
    while True:
        with rt.db.connect() as sql:
            page = sql.rows(
                f"""SELECT id, scope_id, state, reason, ref, cutoff, error_code,
                           created_at, undo_until, committed_at, plan - 'targets' - 'descendants' AS counts
                    FROM retraction WHERE {matching}
                    {_EARLIER if after else ""}
                    ORDER BY created_at DESC, id DESC LIMIT {_PAGE}""",
                after=after,
                **columns,
            )
        yield page
        if len(page) < _PAGE:
            return
        after = page[-1].id
