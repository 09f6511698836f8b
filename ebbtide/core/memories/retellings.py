"""A summary, fact or passage repeats the words of its sources, so it is served only as long as they are.

Its own `deleted_at` and `expires_at` follow theirs. So no read has to look at its sources, and prune takes
it along with them.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from ebbtide.core.memories import copies, proposals, states, versions
from ebbtide.core.memories.read import IS_EXCERPT, IS_SUMMARY, made_by
from ebbtide.core.scopes import View
from ebbtide.domain.strategies import SUMMARY

SOURCE_FORGOTTEN = "source-forgotten"
# A rule that removed a source is given as the reason for its retellings too, so the prune guard counts both.
_RULES = ("expired", "max-age", "noise")

_RETELLS = f"m.erased_at IS NULL AND m.kind <> 'constraint' AND ({IS_SUMMARY} OR {IS_EXCERPT})"
# The night's summaries descend from whole days, and say which episodes they quote. Where that list is
# lost, all count. Working notes and cached values are meant to be outlived by what is made of them.
_SOURCES = f"""
SELECT s.id, s.kind, s.deleted_at, s.expires_at, CASE WHEN {made_by("m", SUMMARY)} THEN (
        SELECT meta -> 'sentences' @> jsonb_build_array(jsonb_build_object('sources', jsonb_build_array(s.id)))
        FROM content WHERE scope_id = %(scope)s AND seq = m.seq) END IS TRUE AS quoted
FROM edge e JOIN memory s ON s.id = e.source_id
WHERE e.memory_id = m.id AND e.position <> {copies.POSITION} AND s.kind NOT IN ('working', 'cache')"""
_STATE = f"""
SELECT m.id, m.deleted_at, m.expires_at, s.*, (
    SELECT reason FROM event WHERE memory_id = m.id AND action = 'deleted' ORDER BY id DESC LIMIT 1) AS reason
FROM memory m, LATERAL (
    SELECT min(deleted_at) AS source_deleted_at, min(expires_at) AS source_expires_at,
        (array_agg(id ORDER BY id) FILTER (WHERE deleted_at IS NOT NULL OR expires_at <= %(now)s))[1] AS missing
    FROM (SELECT *, bool_or(quoted) OVER () AS quotes_any FROM ({_SOURCES}) s) s
    WHERE quoted OR NOT quotes_any) s
WHERE m.id = ANY(%(ids)s) AND {_RETELLS}
"""
# A summary that quotes an outdated turn is outdated too.
_INHERIT_MARKS = f"""
INSERT INTO outdating (memory_id, fact_id, by_id) SELECT m.id, o.fact_id, o.by_id
FROM memory m, LATERAL (SELECT *, bool_or(quoted) OVER () AS quotes_any FROM ({_SOURCES}) s) s
JOIN outdating o ON o.memory_id = s.id
WHERE m.id = ANY(%(ids)s) AND {IS_SUMMARY} AND (quoted OR NOT quotes_any) ON CONFLICT DO NOTHING
"""
_CHILDREN = """SELECT DISTINCT memory_id FROM edge WHERE source_id = ANY(%(ids)s)"""


def begin(tx: View, new_ids: Sequence[UUID]) -> None:
    """Those of these new memories that retell others take on their state."""
    _align(tx, new_ids, "written", ())
    if new_ids:
        tx.execute(_INHERIT_MARKS, ids=list(new_ids))


def follow(tx: View, changed: Sequence[UUID], reason: str, old_expiry: datetime | None = None) -> None:
    """Carry a change of these memories to all that retells them.

    `reason` is "restored", "updated" for a new lifetime, or the reason for which they were deleted.
    """
    expiries: Mapping[UUID, datetime | None] = dict.fromkeys(changed, old_expiry)
    while expiries:
        followed = {each for each in expiries.values() if each is not None}
        children = tx.column(_CHILDREN, ids=list(expiries))
        expiries = _align(tx, children, reason, followed)


def missing_sources(view: View, ids: Sequence[UUID]) -> dict[UUID, UUID]:
    """For each of these that retells something forgotten or expired, one such source."""
    return {row.id: row.missing for row in view.rows(_STATE, ids=list(ids)) if row.missing}


def latest_expiry(view: View, memory_id: UUID, wanted: datetime | None) -> datetime | None:
    """`wanted`, or the time at which a source that the memory retells expires, if that is sooner."""
    row = view.row(_STATE, ids=[memory_id])
    return _sooner(wanted, row and row.source_expires_at)


def hidden_with_sources(view: View, ids: Sequence[UUID]) -> list[UUID]:
    """Those of the ids that would come back if their sources did."""
    return [row.id for row in view.rows(_STATE, ids=list(ids)) if row.deleted_at and _went_along(row)]


def _align(
    tx: View, ids: Sequence[UUID], reason: str, followed: Collection[datetime]
) -> dict[UUID, datetime | None]:
    """Give those that changed, each with the expiry that it had. An expiry in `followed` was a source's."""
    changes: dict[tuple[str, str, datetime | None], list[UUID]] = defaultdict(list)
    old_expiries = {}
    for row in tx.rows(_STATE, ids=list(ids)) if ids else ():
        expires_at = _sooner(None if row.expires_at in followed else row.expires_at, row.source_expires_at)
        steps = [("updated", "expires_at", expires_at)] if expires_at != row.expires_at else []
        if row.deleted_at is None and row.source_deleted_at:
            steps.append(("deleted", "deleted_at", row.source_deleted_at))
        elif row.deleted_at and _went_along(row):
            if reason == "restored" and not row.missing and (expires_at is None or expires_at > tx.now):
                steps.append(("restored", "deleted_at", None))
            elif row.source_deleted_at and row.source_deleted_at > row.deleted_at:
                # It must outlast the recovery window of the source that it still waits for.
                steps.append(("updated", "deleted_at", row.source_deleted_at))
        for step in steps:
            changes[step].append(row.id)
            old_expiries[row.id] = row.expires_at if expires_at != row.expires_at else None
    cause = reason if reason in _RULES else SOURCE_FORGOTTEN
    reasons = {"updated": "follows-source", "deleted": cause, "restored": "source-restored"}
    for (action, column, value), some in changes.items():
        states.change(tx, some, action, reasons[action], **{column: value})
        if action == "deleted":
            proposals.withdraw(tx, some)
        elif action == "restored":
            versions.renew_contests(tx, some)
    return old_expiries


def _went_along(row: Any) -> bool:
    return row.reason in (SOURCE_FORGOTTEN, *_RULES)


def _sooner(*times: datetime | None) -> datetime | None:
    return min((each for each in times if each is not None), default=None)
