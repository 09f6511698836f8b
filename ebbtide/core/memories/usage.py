"""Counting recalls."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from ebbtide.stores.postgres import Sql


def count(sql: Sql, recalls: Mapping[UUID, int], at: datetime) -> None:
    """Add to the memories' counts."""
    ids = sorted(recalls)  # One order in every process, so that two of these cannot deadlock.
    sql.execute(
        """INSERT INTO usage (memory_id, recalls, recalled_at)
           SELECT *, %(at)s FROM unnest(%(ids)s::uuid[], %(counts)s::bigint[])
           ON CONFLICT (memory_id) DO UPDATE
           SET recalls = usage.recalls + excluded.recalls,
               recalled_at = greatest(usage.recalled_at, excluded.recalled_at)""",
        ids=ids,
        counts=[recalls[each] for each in ids],
        at=at,
    )
    want(sql, ids)


def want(sql: Sql, ids: Sequence[UUID]) -> None:
    """Have the night consider the demoted among these for promotion."""
    sql.execute(
        """INSERT INTO wanted (scope_id, memory_id)
           SELECT scope_id, id FROM memory WHERE id = ANY((SELECT %(ids)s::uuid[])::uuid[]) AND tier <> 'hot'
           ORDER BY id
           ON CONFLICT DO NOTHING""",
        ids=list(ids),
    )
