"""The review queue's entries: making, withdrawing and listing them. `decisions` acts on them."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from ebbtide.core.memories import read, states
from ebbtide.core.scopes import View
from ebbtide.domain.records import Proposal

# These are about a memory that is itself held or erased. All others hide with their memories.
_ABOUT_THE_HIDDEN = ("retract", "rederive")


def propose(
    tx: View,
    action: str,
    memory_id: UUID,
    reason: str,
    *,
    other_id: UUID | None = None,
    detail: Mapping[str, Any] | None = None,
    basis: str | None = None,
) -> UUID | None:
    """Queue a change, unless it is queued already or was decided on the same `basis`."""
    made: UUID | None = tx.value(
        """INSERT INTO proposal (id, scope_id, action, memory_id, other_id, reason, detail, basis, created_at)
           SELECT %(id)s, %(scope)s, %(action)s, %(memory)s, %(other)s, %(reason)s, %(detail)s, %(basis)s, %(now)s
           WHERE NOT EXISTS (
               SELECT FROM proposal WHERE memory_id = %(memory)s AND action = %(action)s
                 AND other_id IS NOT DISTINCT FROM %(other)s
                 AND ((state = 'open' AND action NOT IN ('retract', 'update'))
                      OR (state IN ('approved', 'rejected') AND basis = %(basis)s)))
           RETURNING id""",
        id=uuid4(),
        action=action,
        memory=memory_id,
        other=other_id,
        reason=reason,
        detail=states.as_json(detail or {}),
        basis=basis,
    )
    if made is not None:
        about = {"proposal": made, "action": action, **(detail or {})}
        if other_id is None:
            states.record(tx, [memory_id], "proposed", reason, about)
        else:
            states.record(tx, [memory_id], "contested", reason, about | {"with": other_id})
            states.record(tx, [other_id], "contested", reason, about | {"with": memory_id})
    return made


def withdraw(tx: View, ids: Sequence[UUID], *, only: Sequence[str] | None = None) -> None:
    """Drop the open proposals that a change to these memories has overtaken."""
    tx.execute(
        """UPDATE proposal SET state = 'withdrawn', decided_at = %(now)s
           WHERE (memory_id = ANY(%(ids)s) OR other_id = ANY(%(ids)s)) AND state = 'open' AND action <> 'retract'
             AND (%(only)s::text[] IS NULL OR action = ANY(%(only)s))""",
        ids=list(ids),
        only=None if only is None else list(only),
    )


def select(view: View, condition: str, /, **params: Any) -> list[Proposal]:
    rows = view.rows(
        f"""SELECT p.*, n.change, n.decided_by, n.note
            FROM proposal p LEFT JOIN proposal_note n ON n.proposal_id = p.id
            WHERE p.scope_id = %(scope)s AND {condition} ORDER BY p.created_at, p.id""",
        **params,
    )
    memories = read.by_ids(view, [each for row in rows for each in (row.memory_id, row.other_id) if each])
    return [
        Proposal(
            id=str(row.id),
            action=row.action,
            state=row.state,
            reason=row.reason,
            memory_id=str(row.memory_id),
            other_id=row.other_id and str(row.other_id),
            memory=memories.get(row.memory_id),
            other=memories.get(row.other_id),
            detail=row.detail | (row.change or {}),
            recovery_window=timedelta(0) if row.action == "retract" else view.policy.recovery_window,
            created_at=row.created_at,
            decided_at=row.decided_at,
            decided_by=row.decided_by,
            note=row.note if row.memory_id in memories else None,
        )
        for row in rows
        if row.action in _ABOUT_THE_HIDDEN
        or all(each in memories for each in (row.memory_id, row.other_id) if each)
    ]
