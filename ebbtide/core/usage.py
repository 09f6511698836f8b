"""Counting recalls."""

from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from ebbtide.stores.postgres import Sql


def count(sql: Sql, recalls: Mapping[UUID, int], at: datetime) -> None:
    """Add to the memories' counts, and make the night look at scopes where a demoted one was used."""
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
    sql.execute(
        """UPDATE scope SET due_at = 'epoch' WHERE id = ANY(ARRAY(
               SELECT id FROM scope WHERE due_at IS DISTINCT FROM 'epoch'
                 AND id = ANY(ARRAY(SELECT scope_id FROM memory WHERE id = ANY(%(ids)s) AND tier <> 'hot'))
               FOR NO KEY UPDATE SKIP LOCKED))""",
        ids=ids,
    )
