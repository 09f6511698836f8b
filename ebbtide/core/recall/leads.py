"""Leads that Postgres gives: the seqs of memories that may be worth scoring."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.recall.request import Reach
from ebbtide.core.recall.rules import dates, ranking
from ebbtide.domain.shelves import HOT
from ebbtide.stores.postgres import Sql

MAX_POSTINGS = 2_000
MAX_DATED = 150

Postings = list[int] | NDArray[np.int64]


def spoken(sql: Sql, partition: int, marks: Sequence[int]) -> list[int]:
    """Those of these speakers' marks that a hot turn has."""
    return sql.column(
        f"""SELECT mark FROM unnest((SELECT %(marks)s::bigint[])) mark WHERE (
                SELECT true FROM ({_holding(partition, (HOT,), "mark")}) k
                WHERE (SELECT turn IS NOT NULL FROM memory WHERE scope_id = %(scope)s AND seq = k.seq) LIMIT 1)""",
        marks=list(marks),
    )


def postings(sql: Sql, partition: int, reach: Reach, hashes: Sequence[int]) -> list[list[int]]:
    """For each term, the memories that hold it. A very common term's list is cut short."""
    holding = _holding(partition, reach.shelves, "term")
    return sql.column(
        f"""SELECT ARRAY({holding} LIMIT {MAX_POSTINGS * len(reach.shelves)})
            FROM unnest((SELECT %(terms)s::bigint[])) term""",
        terms=list(hashes),
    )


def strongest(lists: Sequence[Postings], total: int, limit: int) -> list[int]:
    """The memories with the rarest terms among them, and the newest of equals."""
    if not any(map(len, lists)):
        return []
    seqs, inverse = np.unique(np.concatenate([each for each in lists if len(each)]), return_inverse=True)
    weights = np.repeat([ranking.rarity(len(each), total) for each in lists], [len(each) for each in lists])
    return list(seqs[np.lexsort((-seqs, -np.bincount(inverse, weights)))[:limit]].tolist())


def admitted(sql: Sql, reach: Reach, limit: int) -> list[int]:
    """Memories within reach, the newest of each shelf first."""
    return sql.column(
        f"""SELECT m.seq FROM unnest((SELECT %(shelves)s::smallint[])) s (shelf), LATERAL (
                SELECT seq FROM visible m
                WHERE m.scope_id = %(scope)s AND m.shelf = s.shelf AND {reach.condition}
                ORDER BY seq DESC LIMIT {limit}) m LIMIT {limit}""",
        shelves=list(reach.shelves),
        **reach.params,
    )


def dated(sql: Sql, reach: Reach, periods: Sequence[dates.Period]) -> list[int]:
    """Memories from the periods, then from the days after them."""
    return sql.column(
        f"""SELECT m.seq FROM memory m
            JOIN unnest(%(starts)s::timestamptz[], %(ends)s::timestamptz[]) p (first, last)
              ON m.valid_from >= p.first AND m.valid_from < p.last + %(after)s
            WHERE m.scope_id = %(scope)s AND {reach.condition}
            ORDER BY greatest(m.valid_from - p.last, '0'), m.importance DESC, m.seq DESC LIMIT {MAX_DATED}""",
        starts=[period.start for period in periods],
        ends=[period.end for period in periods],
        after=timedelta(days=dates.TOLD_AFTER_DAYS),
        **reach.params,
    )


def contests(sql: Sql, ids: Sequence[str]) -> list[tuple[int, int]]:
    """The open (older, newer) contests of these memories, and of their challengers in turn."""
    rows = sql.rows(
        """WITH RECURSIVE contest AS (
               SELECT NULL::uuid AS older, unnest(%(ids)s::uuid[]) AS newer
               UNION SELECT p.memory_id, p.other_id FROM contest c, LATERAL (
                   SELECT memory_id, other_id FROM proposal
                   WHERE memory_id = c.newer AND state = 'open' AND other_id IS NOT NULL OFFSET 0) p)
           SELECT o.seq AS older, n.seq AS newer
           FROM contest c JOIN memory o ON o.id = c.older JOIN memory n ON n.id = c.newer
           WHERE (n.valid_from, n.seq) > (o.valid_from, o.seq) ORDER BY o.valid_from, o.seq""",
        ids=list(ids),
    )
    return [(row.older, row.newer) for row in rows]


def _holding(partition: int, shelves: Sequence[int], term: str) -> str:
    """With no condition on the scope, which would invite a walk of its archive. The terms are salted by it."""
    return " UNION ALL ".join(
        f"SELECT seq FROM keyword_{partition} WHERE shelf = {shelf} AND terms @> ARRAY[{term}]"
        for shelf in shelves
    )
