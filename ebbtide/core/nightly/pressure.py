"""Keeping each tier within its cap, and letting used memories back in."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from ebbtide.core.memories import states
from ebbtide.core.memories.read import made_by
from ebbtide.core.nightly.rules import salience
from ebbtide.core.nightly.rules.salience import Standing
from ebbtide.core.nightly.survey import Chore, finds
from ebbtide.core.nightly.visit import STAYING, Pages, Visit, figures, too_old
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View, reading
from ebbtide.domain.shelves import CLOSED, HOT, WARM
from ebbtide.domain.strategies import PASSAGE, SUMMARY

_MOVES_PER_PAGE = 1_000
_MAX_EXCESS_WHILE_INDEXING = 5_000
_BELOW = {"hot": "warm", "warm": "cold"}
_SHELF = {"hot": HOT, "warm": WARM}

# A passage takes no place of its own under a cap. It moves with its turn.
_COUNTED = f"m.strategy IS DISTINCT FROM '{PASSAGE}'"
_MOVABLE = "NOT m.pinned AND m.importance < %(protected)s AND m.kind <> 'constraint'"
_STANDINGS = f"""
SELECT m.id, m.seq, m.kind, m.status, m.group_id, m.importance, m.confidence, k.information,
    m.strategy IS NULL AND NOT k.asks AND (
        SELECT lower(left(text, 500)) ~ %(asked)s FROM content
        WHERE scope_id = %(scope)s AND seq = m.seq) AS asked,
    {made_by("m", SUMMARY)} AS summary, m.stale,
    coalesce((SELECT recalls FROM usage WHERE memory_id = m.id), 0) AS recalls,
    m.helped, m.misled, m.confirmed_at, m.valid_to
FROM visible m, LATERAL (SELECT * FROM keyword WHERE scope_id = %(scope)s AND seq = m.seq OFFSET 0) k
WHERE m.scope_id = %(scope)s AND {STAYING} AND {_MOVABLE} AND {_COUNTED} AND """
# Closed memories lie on a shelf of their own, and are the first to give up their tier.
_IN = {tier: f"m.shelf IN ({shelf}, {CLOSED}) AND m.tier = '{tier}'" for tier, shelf in _SHELF.items()}
_CENSUS = {
    tier: f"""SELECT count(*) AS members, count(*) FILTER (WHERE {_MOVABLE}) AS movable FROM visible m
              WHERE m.scope_id = %(scope)s AND {_COUNTED} AND {_IN[tier]} AND {STAYING}"""
    for tier in _SHELF
}
# Of a scope's row: whether either tier has an `excess`.
OVER_A_CAP = " OR ".join(
    f"""CASE WHEN last_seq > %({tier}_cap)s
        THEN (SELECT members > %({tier}_cap)s AND movable > 0 FROM ({census}) census) END"""
    for tier, census in _CENSUS.items()
)
_WANTED = "FROM wanted WHERE scope_id = %(scope)s"


def run(visit: Visit) -> Pages:
    with visit.reading() as view:
        wanted = view.column(f"SELECT memory_id {_WANTED}")
    for tier in _BELOW:
        yield from _balance(visit, tier, wanted)
    if wanted:
        with visit.locked() as tx:
            tx.execute(
                "DELETE FROM wanted WHERE scope_id = %(scope)s AND memory_id = ANY(%(ids)s)", ids=wanted
            )


CHORE = Chore(run, lambda survey: survey.where(f"{finds(_WANTED)} OR {OVER_A_CAP}"))


def relieve_after_write(rt: Runtime, scope_id: UUID) -> int:
    """Demote once a tier is a tenth over its cap, so that one ranking serves many writes."""
    with reading(rt, scope_id) as view:
        if not _worth_relieving(view):
            return 0
        # The writer's clock may be an injected one, which this process does not have.
        now = view.value("SELECT created_at FROM memory WHERE scope_id = %(scope)s ORDER BY seq DESC LIMIT 1")
    visit, demoted = Visit(rt, scope_id, now), 0
    for tier in _BELOW:
        with visit.reading() as view:
            if excess(view, tier) <= _slack(view, tier):
                break
        demoted += sum(page["demoted"] for page in _balance(visit, tier, []))
    return demoted


def excess(view: View, tier: str) -> int:
    """How many memories the tier would have to give up."""
    if view.last_seq <= _cap(view, tier):
        return 0
    members, movable = _census(view, tier)
    return max(0, min(members - _cap(view, tier), movable))


def _worth_relieving(view: View) -> bool:
    """A turn's information is final only once it is indexed, so relief waits for an import, up to a point."""
    limit = _cap(view, "hot") + _slack(view, "hot")
    if not _hot_exceeds(view, limit):
        return False
    arriving = view.value(
        """SELECT true FROM outbox o WHERE o.scope_id = %(scope)s AND NOT o.set_aside AND EXISTS (
               SELECT FROM visible m WHERE m.id = o.memory_id AND m.turn IS NOT NULL AND NOT EXISTS (
                   SELECT FROM embedding WHERE scope_id = %(scope)s AND seq = m.seq OFFSET 0) OFFSET 0) LIMIT 1"""
    )
    return not arriving or _hot_exceeds(view, limit + _MAX_EXCESS_WHILE_INDEXING)


def _hot_exceeds(view: View, limit: int) -> bool:
    """At most one short count in an index, since this follows every batch of writes."""
    return view.last_seq > limit and bool(
        view.value(
            f"""SELECT true FROM memory m WHERE scope_id = %(scope)s AND shelf = {HOT} AND {_COUNTED}
                OFFSET %(limit)s LIMIT 1""",
            limit=limit,
        )
    )


def _balance(visit: Visit, tier: str, wanted: Sequence[UUID]) -> Pages:
    """The ranking is made outside the lock, and each page of moves is checked again inside it."""
    with visit.reading() as view:
        lower = "m.tier <> 'hot'" if tier == "hot" else "m.tier = 'cold'"
        challengers = (
            _standings(view, f"m.id = ANY(%(ids)s) AND m.status = 'active' AND {lower}", ids=list(wanted))
            if wanted
            else []
        )
        if not challengers and not excess(view, tier):
            return
        members, movable = _census(view, tier)
        incumbents = _standings(view, _IN[tier])
        cap = _cap(view, tier)
    kept = salience.keep(incumbents, challengers, cap - (members - movable), visit.now, hot=tier == "hot")
    if rising := [each.id for each in challengers if each.id in kept]:
        with visit.locked() as tx:
            promoted = _move(tx, rising, "promoted", "used", {"to": tier})
        yield {"promoted": len(promoted)}
    sinking = [each.id for each in incumbents if each.id not in kept]
    for start in range(0, len(sinking), _MOVES_PER_PAGE):
        with visit.locked() as tx:
            ids = tx.column(
                f"SELECT id FROM memory m WHERE id = ANY(%(ids)s) AND tier = %(tier)s AND {_MOVABLE}",
                ids=sinking[start : start + _MOVES_PER_PAGE],
                tier=tier,
                protected=tx.policy.protected_importance,
            )
            detail = {"to": _BELOW[tier], "cap": cap}
            demoted = _move(tx, ids, "demoted", f"over-{tier}-cap", detail)
        yield {"demoted": len(demoted)}


def _census(view: View, tier: str) -> tuple[int, int]:
    row = view.row(_CENSUS[tier], **figures(view.policy, view.now))
    return row.members, row.movable


def _standings(view: View, condition: str, **params: Any) -> list[Standing]:
    rows = view.rows(
        _STANDINGS + condition,
        asked=salience.ASKS_TO_BE_KEPT,
        protected=view.policy.protected_importance,
        too_old=too_old(view),
        **params,
    )
    return [Standing(*row) for row in rows]


def _cap(view: View, tier: str) -> int:
    return view.policy.hot_cap if tier == "hot" else view.policy.warm_cap


def _slack(view: View, tier: str) -> int:
    return max(1, _cap(view, tier) // 10)


def _move(tx: View, ids: Sequence[UUID], action: str, reason: str, detail: dict[str, Any]) -> list[UUID]:
    moved = states.change(tx, ids, action, reason, detail, tier=detail["to"])
    passages = tx.column(
        f"""SELECT memory_id FROM edge e WHERE source_id = ANY(%(ids)s)
            AND (SELECT strategy = '{PASSAGE}' FROM memory WHERE id = e.memory_id)""",
        ids=moved,
    )
    states.change(tx, passages, action, "follows-source", {"to": detail["to"]}, tier=detail["to"])
    return moved
