"""Turning memories into tombstones. Retraction, prune and the ledger's replay all end here."""

from collections.abc import Sequence
from uuid import UUID

from ebbtide.core.memories import proposals, states, versions
from ebbtide.core.scopes import View

CONTENT_TABLES = ("content", "keyword", "embedding")


def erase(tx: View, ids: Sequence[UUID], reason: str, retraction_id: UUID | None = None) -> list[UUID]:
    """Delete the memories' content from Postgres, and give the ids of those that still had any.

    The caller brings the other stores in line, and tells the ledger.
    """
    ids = list(ids)
    proposals.withdraw(tx, ids)
    # An eviction that an earlier erasure queued is still owed.
    tx.execute(
        """DELETE FROM outbox o WHERE memory_id = ANY(%(ids)s)
           AND (task <> 'index' OR (SELECT erased_at IS NULL FROM memory WHERE id = o.memory_id))""",
        ids=ids,
    )
    rows = tx.rows(
        """UPDATE memory SET erased_at = %(now)s
           WHERE id = ANY(%(ids)s) AND scope_id = %(scope)s AND erased_at IS NULL RETURNING id, seq, kind""",
        ids=ids,
    )
    if not rows:
        return []
    erased = [row.id for row in rows]
    for table in CONTENT_TABLES:
        tx.execute(
            f"DELETE FROM {table} WHERE scope_id = %(scope)s AND seq = ANY(%(seqs)s::bigint[])",
            seqs=[row.seq for row in rows],
        )
    tx.execute(
        """UPDATE proposal_note SET change = NULL, note = NULL WHERE proposal_id = ANY(ARRAY(
               SELECT id FROM proposal WHERE memory_id = ANY(%(ids)s) OR other_id = ANY(%(ids)s)))""",
        ids=erased,
    )
    # Cache entries come and go all day, which is no reason to rewrite tables. Their bytes go with any
    # retraction in the scope, since a receipt always leaves residue.
    if retraction_id or any(row.kind != "cache" for row in rows):
        leave_residue(tx, retraction_id)
    states.record(tx, erased, "erased", reason, {"retraction": retraction_id} if retraction_id else {})
    _splice(tx, erased, reopen=reason == "incorrect")
    return erased


def forget_deciders(tx: View, ids: Sequence[UUID], retraction_id: UUID) -> None:
    """Erase who decided proposals about these memories. `retract_all` does so even if the scope lives on."""
    if tx.execute(
        """DELETE FROM proposal_note WHERE proposal_id = ANY(ARRAY(
               SELECT id FROM proposal WHERE memory_id = ANY(%(ids)s) OR other_id = ANY(%(ids)s)))""",
        ids=list(ids),
    ).rowcount:
        leave_residue(tx, retraction_id)


def retire(tx: View, retraction_id: UUID | None) -> None:
    """Erase the last of an emptied scope: its name, its time zone, and who decided its proposals."""
    tx.execute(
        """UPDATE scope SET retired = true, due_at = %(trim_at)s, policy = policy - 'timezone'
           WHERE id = %(scope)s""",
        trim_at=tx.now + tx.policy.tombstone_retention,
    )
    tx.execute("DELETE FROM scope_name WHERE scope_id = %(scope)s")
    tx.execute(
        "DELETE FROM proposal_note WHERE proposal_id IN (SELECT id FROM proposal WHERE scope_id = %(scope)s)"
    )
    leave_residue(tx, retraction_id)


def leave_residue(tx: View, retraction_id: UUID | None) -> None:
    """Note that this transaction deleted content, for the next scrub."""
    tx.execute("INSERT INTO residue (scope_id, retraction_id) VALUES (%(scope)s, %(id)s)", id=retraction_id)


def _splice(tx: View, erased: list[UUID], *, reopen: bool) -> None:
    """Link what the erased memories had replaced to whatever survives after them.

    A predecessor's window stays as it was, since it did end, unless the claim that ended it was incorrect.
    """
    links = tx.rows(
        """SELECT superseded_by AS gap, array_agg(id) AS ids,
                  valid_to >= (SELECT valid_from FROM memory WHERE id = m.superseded_by) AS ended_by_it
           FROM memory m WHERE superseded_by = ANY(%(ids)s) AND erased_at IS NULL GROUP BY 1, 3""",
        ids=erased,
    )
    for link in links:
        heir = tx.row(
            """WITH RECURSIVE walk AS (
                   SELECT id, group_id, superseded_by, valid_from, erased_at FROM memory WHERE id = %(gap)s
                   UNION SELECT m.id, m.group_id, m.superseded_by, m.valid_from, m.erased_at
                   FROM walk JOIN memory m ON m.id = walk.superseded_by WHERE walk.erased_at IS NOT NULL)
               SELECT id, valid_from FROM walk WHERE erased_at IS NULL
               UNION ALL SELECT m.id, m.valid_from FROM walk JOIN memory m ON m.group_id = walk.group_id
                         WHERE walk.erased_at IS NOT NULL AND m.erased_at IS NULL
               ORDER BY valid_from LIMIT 1""",
            gap=link.gap,
        )
        states.record(tx, [link.gap], "spliced", "left-the-chain", {"predecessors": link.ids})
        if not (reopen and link.ended_by_it):
            states.change(tx, link.ids, "spliced", "successor-erased", superseded_by=heir and heir.id)
        elif heir:
            versions.close(tx, link.ids, heir.valid_from, heir.id, "successor-incorrect")
        else:
            versions.resume(tx, link.ids, "successor-incorrect")
