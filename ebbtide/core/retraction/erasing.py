"""After the commit: sorting a page of held memories, erasing it, and writing mixed conclusions again."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from ebbtide.core.index import outbox
from ebbtide.core.index.outbox import Entry
from ebbtide.core.memories import copies, proposals, states, tombstones, write
from ebbtide.core.memories.far_edges import EVERY_EDGE
from ebbtide.core.memories.read import IS_EXCERPT, LIVE
from ebbtide.core.retraction import holds, ledger_replay, regeneration
from ebbtide.core.retraction.progress import HoldRow, SagaRow
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View, across, locked
from ebbtide.domain.retraction import MAX_LISTED, Held, sort_page
from ebbtide.stores.ledger import Erasure

# The saga regenerates these itself. The write workflow takes over if it does not get to them.
_HEAD_START_S = 30

# After a restore, the ledger's replay has erased on this saga's behalf what the saga has yet to sort.
# Such a memory gets the fate that it had before, unless a later retraction has ended it for good.
_REPLAYED = """m.erased_at IS NOT NULL
    AND EXISTS (SELECT FROM event WHERE memory_id = m.id AND action = 'erased'
                AND detail ->> 'retraction' = h.retraction_id::text OFFSET 0)
    AND NOT EXISTS (SELECT FROM hold WHERE memory_id = m.id AND active AND target AND fate IS NOT NULL)"""
_UNSORTED = f"""
SELECT m.id, h.target, m.erased_at IS NOT NULL AS erased, {_REPLAYED} AS replayed,
    m.kind = 'cache' AS cache_entry,
    CASE WHEN NOT EXISTS (SELECT FROM far_edge WHERE memory_id = m.id AND imported OFFSET 0) THEN m.strategy END
        AS strategy,
    m.status = 'active' AND {LIVE} AS current, s.source_count, coalesce(s.standing, '{{}}') AS standing,
    {IS_EXCERPT} AS excerpt,
    (SELECT source_id FROM edge WHERE memory_id = m.id AND position = {copies.POSITION}) AS copied_from
FROM hold h JOIN memory m ON m.id = h.memory_id, LATERAL (
    SELECT count(*) AS source_count, array_agg(e.source_id ORDER BY e.position) FILTER (
        WHERE (SELECT erased_at IS NULL FROM memory WHERE id = e.source_id)) AS standing
    FROM {EVERY_EDGE} e WHERE e.memory_id = m.id AND NOT h.target) s
WHERE h.retraction_id = %(id)s AND h.seq BETWEEN %(first)s AND %(last)s AND h.fate IS NULL ORDER BY h.seq
"""


def erase_page(rt: Runtime, saga: SagaRow, page: Sequence[HoldRow]) -> None:
    bounds = {"id": saga.id, "first": page[0].seq, "last": page[-1].seq}
    with locked(rt, saga.scope_id) as tx:
        rows = tx.rows(_UNSORTED, **bounds)
        fates = sort_page((_held(rt, row) for row in rows), saga.reason)
        for row in rows:
            if row.replayed and fates[row.id][0] == "kept":  # Its strategy is no longer registered.
                fates[row.id] = "unsupported", fates[row.id][1]
        _apply(tx, saga, fates)
        tx.execute(
            """UPDATE hold h SET fate = f.fate, active = f.fate <> 'kept'
               FROM unnest(%(seqs)s::bigint[], %(fates)s::text[]) f (seq, fate)
               WHERE h.retraction_id = %(id)s AND h.seq = f.seq""",
            id=saga.id,
            seqs=[hold.seq for hold in page if hold.id in fates],
            fates=[fates[hold.id][0] for hold in page if hold.id in fates],
        )
        gone = tx.column(
            """SELECT memory_id FROM hold
               WHERE retraction_id = %(id)s AND seq BETWEEN %(first)s AND %(last)s AND fate <> 'kept'""",
            **bounds,
        )
        if saga.cutoff is not None:
            tombstones.forget_deciders(tx, gone, saga.id)
    # A crash before this line repeats the page, and with it this line.
    rt.ledger.append(Erasure(saga.scope_id, saga.reason, gone, saga.id))
    ledger_replay.catch_up(rt)


def finish(rt: Runtime, saga: SagaRow) -> None:
    """What follows the last page."""
    with rt.db.connect() as sql:
        asked = sql.column(
            """SELECT DISTINCT scope_id FROM proposal
               WHERE scope_id = ANY(%(ids)s) AND state = 'open' AND action = 'retract'""",
            ids=[saga.scope_id, *saga.far_scopes],
        )
    for scope_id in asked:
        across(rt, scope_id, holds.waive_overtaken_approvals)


def recompute_next(rt: Runtime, saga: SagaRow, after: int) -> list[int]:
    """Regenerate the next mixed conclusion. After one that must wait, leave the rest to the write workflow."""
    waiting = """FROM hold h JOIN outbox o ON o.memory_id = h.memory_id AND o.task = 'regenerate'
                 WHERE h.retraction_id = %(id)s AND h.seq > %(after)s AND h.fate = 'regenerate'"""
    with rt.db.connect() as sql:
        row = sql.row(
            f"SELECT h.seq, o.id, o.scope_id, h.memory_id {waiting} ORDER BY h.seq LIMIT 1",
            id=saga.id,
            after=after,
        )
    if row is None:
        return []
    if outbox.attempt(rt, Entry(row.id, row.scope_id, row.memory_id, "regenerate"), regeneration.regenerate):
        return [row.seq]
    with rt.db.connect() as sql:
        sql.execute(
            f"UPDATE outbox SET not_before = now() WHERE id = ANY(ARRAY(SELECT o.id {waiting}))",
            id=saga.id,
            after=row.seq,
        )
    return []


def _held(rt: Runtime, row: Any) -> Held:
    fields = row._asdict()
    del fields["erased"], fields["replayed"]
    fields["tombstone"] = row.erased and not row.replayed
    return Held(regenerable=rt.extensions.strategy_for(fields.pop("strategy")) is not None, **fields)


def _apply(tx: View, saga: SagaRow, fates: dict[UUID, Any]) -> None:
    def having(*wanted: str) -> list[UUID]:
        return [each for each, (fate, _) in fates.items() if fate in wanted]

    tombstones.erase(tx, having("erased", "regenerate", "unsupported"), saga.reason, saga.id)
    # Another retraction may be about to regenerate a tombstone. That is right unless it is itself a target.
    targets = tx.column(
        "SELECT memory_id FROM hold WHERE memory_id = ANY(%(ids)s) AND active AND retraction_id = %(id)s AND target",
        ids=having("gone"),
        id=saga.id,
    )
    tombstones.erase(tx, targets, saga.reason, saga.id)
    states.enqueue(tx, having("regenerate"), "regenerate", _HEAD_START_S)
    for each in having("unsupported"):
        detail = {"retraction": saga.id, "sources": fates[each][1][:MAX_LISTED]}
        proposals.propose(tx, "rederive", each, "source-retracted", detail=detail)
    for each in having("kept"):
        _keep(tx, saga, each, fates[each][1])
    states.enqueue(tx, having("kept"), "index")


def _keep(tx: View, saga: SagaRow, memory_id: UUID, survivors: list[UUID]) -> None:
    """Lower its confidence by as much as its support fell, and list it for review."""
    old = tx.row(
        """SELECT confidence, roots, seq, ARRAY(
               SELECT source_id FROM far_edge WHERE memory_id = m.id AND (source_id = ANY(%(survivors)s::uuid[])
                   OR EXISTS (SELECT FROM hold WHERE memory_id = source_id AND active AND retraction_id = %(saga)s))
           ) AS far FROM memory m WHERE id = %(id)s""",
        id=memory_id,
        survivors=survivors,
        saga=saga.id,
    )
    # One whose sources are all in other scopes is its own root here.
    before = write.support(tx, [each for each in old.roots if not old.far or each != old.seq], old.far)
    roots, support = write.weigh(tx, survivors) if survivors else (old.roots, before)
    roots = roots or [old.seq]
    confidence = round(old.confidence * min(1.0, support / before), 4) if before else old.confidence
    detail = {"retraction": saga.id, "confidence_before": old.confidence}
    tx.execute("UPDATE memory SET roots = %(roots)s::bigint[] WHERE id = %(id)s", roots=roots, id=memory_id)
    states.change(tx, [memory_id], "reweighed", "source-incorrect", detail, confidence=confidence)
    proposals.propose(tx, "review", memory_id, "source-incorrect", detail=detail)
