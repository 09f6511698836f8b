"""The one way to change a memory's state, so that no change goes without its reason or its reindexing."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from ebbtide.core.memories import usage
from ebbtide.core.scopes import View

# After these, a demoted memory may deserve its place again.
_RENEWALS = ("confirmed", "feedback", "reopened", "restored", "updated")


def as_json(value: Any) -> Jsonb:
    """For details that hold ids and times."""
    return Jsonb(value, partial(json.dumps, default=str))


def record(
    tx: View, ids: Sequence[UUID], action: str, reason: str, detail: Mapping[str, Any] | None = None
) -> None:
    """Note an event. `action`, `reason` and `detail` outlive erasure, so they may hold no content."""
    tx.execute(
        """INSERT INTO event (scope_id, memory_id, at, action, reason, detail, policy_version)
           SELECT %(scope)s, unnest(%(ids)s::uuid[]), %(now)s, %(action)s, %(reason)s, %(detail)s, %(version)s""",
        ids=list(ids),
        action=action,
        reason=reason,
        detail=as_json(detail or {}),
        version=tx.policy.version,
    )


def change(
    tx: View,
    ids: Sequence[UUID],
    action: str,
    reason: str,
    detail: Mapping[str, Any] | None = None,
    /,
    **columns: Any,
) -> list[UUID]:
    """Set columns of memories, and give the ids of those that differed."""
    if not ids:
        return []
    assignments = ", ".join(f"{name} = %({name})s" for name in columns)
    differs = " OR ".join(f"{name} IS DISTINCT FROM %({name})s" for name in columns)
    changed = tx.column(
        f"""WITH changed AS (
                UPDATE memory SET {assignments}
                WHERE id = ANY(%(ids)s) AND scope_id = %(scope)s AND erased_at IS NULL AND ({differs})
                RETURNING id, seq, shelf),
            moved AS (
                UPDATE keyword_{tx.partition} k SET shelf = changed.shelf FROM changed
                WHERE k.scope_id = %(scope)s AND k.seq = changed.seq AND k.shelf <> changed.shelf
                RETURNING changed.id, changed.seq),
            queued AS (  -- One that has no vector yet is in the outbox already.
                INSERT INTO outbox (scope_id, memory_id, task) SELECT %(scope)s, id, 'index' FROM moved
                WHERE EXISTS (SELECT FROM embedding WHERE scope_id = %(scope)s AND seq = moved.seq OFFSET 0))
            SELECT id FROM changed""",
        ids=list(ids),
        **columns,
    )
    if changed:
        record(tx, changed, action, reason, detail)
        if action in _RENEWALS:
            usage.want(tx, changed)
    return changed


def enqueue(tx: View, ids: Sequence[UUID], task: str, delay_s: float = 0) -> None:
    tx.execute(
        """INSERT INTO outbox (scope_id, memory_id, task, not_before)
           SELECT %(scope)s, unnest(%(ids)s::uuid[]), %(task)s, now() + make_interval(secs => %(delay)s)""",
        ids=list(ids),
        task=task,
        delay=float(delay_s),
    )


def with_duplicates(view: View, ids: Sequence[UUID]) -> list[UUID]:
    """The ids, and the other members of their groups."""
    others = view.column(
        """SELECT id FROM memory
           WHERE group_id = ANY(ARRAY(SELECT DISTINCT group_id FROM memory WHERE id = ANY(%(ids)s)))""",
        ids=list(ids),
    )
    return list(dict.fromkeys([*ids, *others]))
