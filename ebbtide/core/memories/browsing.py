"""Reads for a caller that takes one page at a time and keeps nothing open between them."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from ebbtide.core.memories import proposals, read
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.core.scopes import reading as viewing
from ebbtide.domain.records import Proposal

_PAGE = 200
_LATER = """AND (created_at, id) > (
    SELECT created_at, id FROM proposal WHERE id = %(after)s AND scope_id = %(scope)s)"""
_EARLIER = "AND (created_at, id) < (SELECT created_at, id FROM retraction WHERE id = %(after)s)"


def census(view: View) -> dict[str, int]:
    """The number of live memories in each tier."""
    return {"hot": 0, "warm": 0, "cold": 0} | dict(
        view.rows(
            f"""SELECT m.tier, count(*) FROM visible m
                WHERE m.scope_id = %(scope)s AND m.shelf IS NOT NULL AND {read.LIVE} GROUP BY m.tier"""
        )
    )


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


def retractions(rt: Runtime, filters: dict[str, Any], after: UUID | None) -> Iterator[list[Any]]:
    """Pages of the retractions whose columns equal `filters`, from the newest on."""
    matching = " AND ".join(["true", *(f"{name} = %({name})s" for name in filters)])
    while True:
        with rt.db.connect() as sql:
            page = sql.rows(
                f"""SELECT id, scope_id, state, reason, ref, cutoff, error_code,
                           created_at, undo_until, committed_at,
                           (plan ->> 'target_count')::bigint AS target_count,
                           (plan ->> 'descendant_count')::bigint AS descendant_count
                    FROM retraction WHERE {matching}
                    {_EARLIER if after else ""}
                    ORDER BY created_at DESC, id DESC LIMIT {_PAGE}""",
                after=after,
                **filters,
            )
        yield page
        if len(page) < _PAGE:
            return
        after = page[-1].id
