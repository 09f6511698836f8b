"""The caller's side of a retraction: the hold, and the undo, approval and retry that may follow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from ebbtide.core.memories import copies, explaining, proposals, read, versions
from ebbtide.core.memories.far_edges import EVERY_EDGE
from ebbtide.core.retraction import crossing
from ebbtide.core.retraction.targets import with_copies
from ebbtide.core.scopes import View
from ebbtide.domain.retraction import MAX_LISTED, Plan, Reason
from ebbtide.errors import NotFound, Refused, TooLate

# Membership is tested by grouping and not by joins: the planner cannot know how large a closure is,
# and a nested loop over a large one would be quadratic.
_CLOSURE = (
    explaining.walk("SELECT unnest(%(targets)s::uuid[])", down=True)
    + f""",
closure AS MATERIALIZED (
    SELECT m.*, t.target, coalesce({crossing.FIRST_PLACE} + t.place, m.seq) AS place FROM (
        SELECT id, bool_or(target) AS target, max(place) AS place FROM (
            SELECT id, false AS target, NULL::bigint AS place FROM reached
            UNION ALL SELECT unnest(%(targets)s::uuid[]), true, NULL
            UNION ALL SELECT id, false, place FROM unnest(%(beyond)s::uuid[]) WITH ORDINALITY b (id, place)) marked
        GROUP BY id) t, LATERAL (
        SELECT id, scope_id, seq, kind, erased_at IS NULL AS alive, {read.IS_EXCERPT} AS excerpt
        FROM memory m WHERE id = t.id OFFSET 0) m)"""
)
_HOLD = """,
held AS (INSERT INTO hold (retraction_id, seq, memory_id, target) SELECT %(id)s, place, id, target FROM closure)"""
_SUMMARY = f"""
SELECT ARRAY(SELECT id::text FROM closure WHERE target ORDER BY seq LIMIT {MAX_LISTED}) AS targets,
    ARRAY(SELECT id::text FROM closure WHERE alive AND NOT target AND scope_id = %(scope)s
          ORDER BY seq LIMIT {MAX_LISTED}) AS others,
    count(*) FILTER (WHERE target) AS target_count,
    count(*) FILTER (WHERE alive AND NOT target) AS descendant_count,
    (SELECT count(DISTINCT memory_id) FROM (
        SELECT e.memory_id, bool_or(e.memory_id IS NULL) OVER (PARTITION BY e.source_id) AS inside FROM (
            SELECT e.memory_id, e.source_id
            FROM closure, LATERAL (SELECT * FROM {EVERY_EDGE} e WHERE memory_id = closure.id OFFSET 0) e
            WHERE alive AND NOT target AND NOT excerpt AND kind <> 'cache' AND position <> {copies.POSITION}
              AND (%(cutoff)s::bigint = 0 OR NOT EXISTS (
                  SELECT FROM memory WHERE id = e.source_id AND scope_id = %(scope)s AND seq <= %(cutoff)s::bigint))
            UNION ALL SELECT NULL, id FROM closure) e) edges WHERE NOT inside) AS mixed,
    count(*) FILTER (WHERE alive AND kind = 'cache') AS cache_entries,
    coalesce(bool_or(alive AND kind = 'constraint'), false) AS needs_approval,
    (SELECT coalesce(jsonb_object_agg(scope_id, n), '{{}}') FROM (
        SELECT scope_id, count(*) AS n FROM closure WHERE alive AND scope_id <> %(scope)s GROUP BY 1) far)
        AS other_scopes,
    count(*) FILTER (WHERE alive AND target AND kind <> 'cache') AS memory_count,
    count(*) FILTER (WHERE alive AND NOT target AND kind <> 'cache') AS derived_count
FROM closure
"""
# While a hold is in force `why` reads it from its own row, so that `retract_all` need not touch each memory.
_RECORD_RELEASE = """
INSERT INTO event (scope_id, memory_id, at, action, reason, detail, policy_version)
SELECT m.scope_id, m.id, e.at, e.action, e.reason, jsonb_build_object('retraction', r.id), r.policy_version
FROM retraction r, LATERAL (
    SELECT memory_id AS id FROM hold WHERE retraction_id = r.id
    UNION SELECT id FROM memory WHERE scope_id = r.scope_id AND seq <= r.cutoff) h,
    LATERAL (SELECT id, scope_id FROM memory WHERE id = h.id AND erased_at IS NULL OFFSET 0) m,
    LATERAL (VALUES (r.created_at, 'held', r.reason), (now(), 'released', 'undone')) e (at, action, reason)
WHERE r.id = %(id)s ORDER BY e.action = 'released'
"""
_ITS_PROPOSALS = """scope_id = ANY(%(scopes)s::uuid[]) AND state = 'open' AND action = 'retract'
    AND detail ->> 'retraction' = %(named)s"""
# In each scope, the one that the proposal shows.
_CONSTRAINTS = """
SELECT DISTINCT ON (m.scope_id) m.scope_id, m.id
FROM hold h, LATERAL (SELECT * FROM memory WHERE id = h.memory_id OFFSET 0) m
WHERE h.retraction_id = %(id)s AND m.kind = 'constraint' AND m.erased_at IS NULL
ORDER BY m.scope_id, NOT h.target, h.seq
"""


@dataclass(frozen=True)
class Request:
    reason: Reason
    ref: str | None
    undo_window: timedelta | None
    dry_run: bool
    id: UUID = field(default_factory=uuid4)


def targets_of(view: View, ids: Sequence[UUID], key: str | None, reason: Reason) -> list[UUID]:
    """The ids, every version of the key, and all copies of both. Tombstones count: edges outlive content."""
    known = set(
        view.column("SELECT id FROM memory WHERE id = ANY(%(ids)s) AND scope_id = %(scope)s", ids=list(ids))
    )
    if unknown := [each for each in ids if each not in known]:
        raise read.missing(unknown[0])
    keyed = [] if key is None else versions.under_key(view, key)
    if key is not None and not keyed:
        raise NotFound("No memory in this scope has that key.")
    return with_copies(view, [*ids, *keyed], reason)


def hold(tx: View, targets: list[UUID], request: Request) -> tuple[UUID, Plan]:
    """Hide the targets and all that descends from them. A dry run gives the plan and changes nothing."""
    beyond = crossing.beyond(tx, targets, 0, lock=not request.dry_run)
    plan = _hold_closure(tx, request, targets, 0, beyond)
    if not request.dry_run:
        _open(tx, plan, request, None, beyond)
    return request.id, plan


def hold_all(tx: View, request: Request, cutoff: int | None = None) -> tuple[UUID, Plan]:
    """Hide all that the scope has so far, and what others made of it. Only their constraints need approval."""
    cutoff = tx.last_seq if cutoff is None else cutoff
    alive = "FROM memory WHERE scope_id = %(scope)s AND erased_at IS NULL"
    listed = tx.column(f"SELECT id::text {alive} AND kind <> 'cache' ORDER BY seq LIMIT {MAX_LISTED}")
    memories, entries = tx.row(
        f"""SELECT count(*) FILTER (WHERE kind <> 'cache') AS memories,
                   count(*) FILTER (WHERE kind = 'cache') AS entries {alive}"""
    )
    plan = Plan(listed, [], memories, 0, 0, entries, False, memory_count=memories, derived_count=0)
    if beyond := crossing.beyond(tx, [], cutoff, lock=not request.dry_run):
        far = _hold_closure(tx, request, [], cutoff, beyond)
        entries += far.cache_entries
        plan = replace(
            far, targets=listed, target_count=memories, memory_count=memories, cache_entries=entries
        )
    if not request.dry_run:
        tx.execute(
            "UPDATE scope SET hidden_upto = greatest(hidden_upto, %(seq)s) WHERE id = %(scope)s", seq=cutoff
        )
        _open(tx, plan, request, cutoff, beyond)
    return request.id, plan


def list_all(tx: View, retraction_id: UUID) -> int:
    """Spell out a `retract_all` at once: after a restore, its workflow may be past the step that does."""
    return tx.execute(
        """INSERT INTO hold (retraction_id, seq, memory_id, target)
           SELECT %(id)s, seq, id, true FROM memory WHERE scope_id = %(scope)s AND erased_at IS NULL
             AND seq <= (SELECT cutoff FROM retraction WHERE id = %(id)s) ON CONFLICT DO NOTHING""",
        id=retraction_id,
    ).rowcount


def undo(tx: View, retraction_id: UUID) -> None:
    """Release this retraction's holds, in every scope. It competes with the commit for the same row."""
    reached = crossing.lock_scopes(tx, retraction_id)
    state = tx.value("SELECT state FROM retraction WHERE id = %(id)s", id=retraction_id)
    if state == "undone":
        return
    home = tx.value(
        """UPDATE retraction SET state = 'undone', settled = false, error_code = NULL
           WHERE id = %(id)s AND committed_at IS NULL RETURNING scope_id""",
        id=retraction_id,
    )
    if home is None:
        raise TooLate(f"Retraction {retraction_id} has passed its point of no return.")
    tx.execute(_RECORD_RELEASE, id=retraction_id)
    tx.execute(
        """WITH released AS (UPDATE hold SET active = false WHERE retraction_id = %(id)s RETURNING memory_id)
           INSERT INTO outbox (scope_id, memory_id, task)
           SELECT (SELECT scope_id FROM memory WHERE id = memory_id), memory_id, 'index' FROM released
           WHERE EXISTS (SELECT FROM memory WHERE id = memory_id OFFSET 0)""",
        id=retraction_id,
    )
    tx.execute(
        """UPDATE scope SET hidden_upto = (
               SELECT coalesce(max(cutoff), 0) FROM retraction WHERE scope_id = %(home)s AND state <> 'undone')
           WHERE id = %(home)s""",
        home=home,
    )
    tx.execute("UPDATE scope SET due_at = 'epoch' WHERE id = ANY(%(ids)s)", ids=reached)
    tx.changed.update(reached)
    close_proposals(tx, retraction_id, reached, "withdrawn")
    for scope_id in reached:
        versions.pass_on_contests(tx.at(scope_id))


def approve(tx: View, retraction_id: UUID) -> None:
    """Let it go on, once no scope has its proposal open any more."""
    tx.execute(
        f"""UPDATE retraction SET needs_approval = false,
                state = CASE state WHEN 'awaiting_approval' THEN 'waiting' ELSE state END
            WHERE id = %(id)s AND NOT EXISTS (SELECT FROM proposal WHERE {_ITS_PROPOSALS})""",
        id=retraction_id,
        named=str(retraction_id),
        scopes=crossing.lock_scopes(tx, retraction_id),
    )


def waive_overtaken_approvals(tx: View) -> None:
    """Once other retractions have erased one's targets and constraints in this scope, it has nothing to approve."""
    for each in tx.column(
        """SELECT r.id FROM proposal p, LATERAL (
               SELECT id FROM retraction WHERE id = (p.detail ->> 'retraction')::uuid OFFSET 0) r
           WHERE p.scope_id = %(scope)s AND p.state = 'open' AND p.action = 'retract'
             AND (SELECT erased_at IS NOT NULL FROM memory WHERE id = p.memory_id)
             AND NOT EXISTS (SELECT FROM hold h WHERE retraction_id = r.id AND (
                 SELECT erased_at IS NULL AND scope_id = %(scope)s AND (h.target OR kind = 'constraint')
                 FROM memory WHERE id = h.memory_id))"""
    ):
        close_proposals(tx, each, [tx.id], "withdrawn")
        approve(tx, each)


def retry(tx: View, retraction_id: UUID) -> None:
    """Resume a saga that failed, or an undo whose compensation did."""
    resumed = tx.value(
        """UPDATE retraction SET settled = false, error_code = NULL,
               state = CASE WHEN state = 'undone' THEN state WHEN committed_at IS NULL THEN 'held' ELSE 'committed' END
           WHERE id = %(id)s AND error_code IS NOT NULL RETURNING true""",
        id=retraction_id,
    )
    if not resumed:
        raise Refused(f"Retraction {retraction_id} has not failed, so there is nothing to retry.")


def close_proposals(tx: View, retraction_id: UUID, scope_ids: list[UUID], state: str) -> None:
    tx.execute(
        f"UPDATE proposal SET state = %(state)s, decided_at = %(now)s WHERE {_ITS_PROPOSALS}",
        state=state,
        named=str(retraction_id),
        scopes=scope_ids,
    )


def _hold_closure(tx: View, request: Request, targets: list[UUID], cutoff: int, beyond: list[Any]) -> Plan:
    query = _CLOSURE + ("" if request.dry_run else _HOLD) + _SUMMARY
    return Plan(
        *tx.row(query, id=request.id, targets=targets, cutoff=cutoff, beyond=[row.id for row in beyond])
    )


def _open(tx: View, plan: Plan, request: Request, cutoff: int | None, beyond: list[Any]) -> None:
    # The window runs on Postgres's clock, which also judges the commit.
    tx.execute(
        """INSERT INTO retraction (id, scope_id, state, reason, ref, cutoff, needs_approval, plan, policy_version,
                                   far_scopes, created_at, undo_until)
           VALUES (%(id)s, %(scope)s, %(state)s, %(reason)s, %(ref)s, %(cutoff)s, %(approval)s, %(plan)s, %(version)s,
                   %(far)s::uuid[], now(), now() + %(window)s)""",
        id=request.id,
        far=sorted({row.scope_id for row in beyond} - {tx.id}),
        state="awaiting_approval" if plan.needs_approval else "held",
        reason=request.reason,
        ref=request.ref,
        cutoff=cutoff,
        approval=plan.needs_approval,
        plan=Jsonb(vars(plan)),
        version=tx.policy.version,
        window=tx.policy.undo_window if request.undo_window is None else request.undo_window,
    )
    for scope_id, constraint in tx.rows(_CONSTRAINTS, id=request.id) if plan.needs_approval else ():
        detail = {"retraction": request.id}
        proposals.propose(tx.at(scope_id), "retract", constraint, "constraint-needs-approval", detail=detail)
    for scope_id in {tx.id, *(row.scope_id for row in beyond)}:
        versions.pass_on_contests(tx.at(scope_id))
