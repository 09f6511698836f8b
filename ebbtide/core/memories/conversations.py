"""A session's turns in order, each with the facts drawn from it and what replaced them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from ebbtide.core.memories import read, withholding
from ebbtide.core.scopes import View
from ebbtide.domain.records import Existence, Memory
from ebbtide.domain.strategies import EXTRACTION, FACT, PASSAGE
from ebbtide.errors import NotFound

MAX_FACTS = 30

_PAST_EVERY_THREAD = 2**63 - 1
# What a strategy concluded from many turns was said in none of them.
_IS_FACT = f"""(m.turn IS NULL AND m.kind <> 'cache'
    AND (m.strategy IS NULL OR {read.made_by("m", FACT, EXTRACTION)}))"""
_SAID_IN = f"""
SELECT m.id, t.id AS turn_id FROM memory m, LATERAL (
    SELECT id FROM memory WHERE turn IS NOT NULL AND id = CASE
        WHEN m.turn IS NOT NULL THEN m.id
        WHEN {_IS_FACT} OR m.strategy = '{PASSAGE}'
            THEN (SELECT source_id FROM edge WHERE memory_id = m.id AND position = 1) END OFFSET 0) t
WHERE m.id = ANY(%(ids)s) AND m.scope_id = %(scope)s"""
_FACTS = f"""
SELECT t.id AS turn_id, f.id FROM unnest(%(ids)s::uuid[]) t (id), LATERAL (
    SELECT m.id, m.seq FROM edge e, LATERAL (SELECT * FROM visible WHERE id = e.memory_id OFFSET 0) m
    WHERE e.source_id = t.id AND e.position = 1 AND {_IS_FACT} AND (%(forgotten)s OR {read.LIVE})
    ORDER BY m.seq LIMIT {MAX_FACTS + 1}) f
ORDER BY f.seq"""
# One step in the index for each thread, however many turns it has.
_THREADS = f"""
WITH RECURSIVE threads(thread) AS (
    SELECT %(before)s::bigint UNION ALL
    SELECT (SELECT max(thread) FROM memory WHERE scope_id = %(scope)s AND turn IS NOT NULL AND thread < t.thread)
    FROM threads t WHERE t.thread IS NOT NULL)
SELECT t.thread, s.turn_count, s.first_seq, last.id::text AS last_id, last.valid_from AS last_at
FROM (SELECT thread FROM threads WHERE thread < %(before)s LIMIT %(size)s) t, LATERAL (
    SELECT count(*) AS turn_count, min(seq) AS first_seq, max(seq) AS last_seq FROM visible m
    WHERE m.scope_id = %(scope)s AND m.thread = t.thread AND m.turn IS NOT NULL AND {read.LIVE}) s
LEFT JOIN LATERAL (
    SELECT id, valid_from FROM memory WHERE scope_id = %(scope)s AND seq = s.last_seq OFFSET 0) last ON true
ORDER BY t.thread DESC"""


@dataclass(frozen=True)
class Conversation:
    """A session's live turns, or all that have no session. `id` is that of the first."""

    id: str
    first: Memory
    turn_count: int
    last_id: str
    last_at: datetime


@dataclass(frozen=True)
class Replacement:
    """What closed or outdated a memory, and the turn that said so, if one did."""

    memory: Memory
    turn_id: str | None


@dataclass(frozen=True)
class Fact:
    memory: Memory
    replaced_by: Replacement | None


@dataclass(frozen=True)
class Turn:
    """One that cannot be read keeps its place, and has no `memory`."""

    id: str
    existence: Existence
    memory: Memory | None
    replaced_by: Replacement | None
    facts: list[Fact]
    more_facts: bool


def listing(view: View, after: UUID | None, size: int) -> Iterator[Conversation]:
    """The latest begun first, reading `size` at a time."""
    before = _PAST_EVERY_THREAD if after is None else _place(view, after).thread
    while True:
        rows = view.rows(_THREADS, before=before, size=size)
        seqs = [row.first_seq for row in rows if row.turn_count]
        firsts = read.select(view, "m.seq = ANY(%(seqs)s::bigint[])", seqs=seqs)
        for row in rows:
            if first := firsts.get(row.first_seq):
                yield Conversation(first.id, first, row.turn_count, row.last_id, row.last_at)
        if len(rows) < size:
            return
        before = rows[-1].thread


def said_in(view: View, ids: Sequence[UUID]) -> dict[UUID, UUID]:
    """The turn that each is or was drawn from, for those that have one."""
    return dict(view.rows(_SAID_IN, ids=list(ids)))


def turns(
    view: View, start: UUID, after: UUID | None, count: int, *, backward: bool, forgotten: bool
) -> list[Turn]:
    """From the turn of `start` on, or backward from the one before it. `forgotten` shows what can be restored."""
    origin = _place(view, start)
    bound = origin.turn if backward else origin.turn - 1
    if after is not None:
        reached = _place(view, after)
        if reached.thread != origin.thread:
            raise NotFound("`after` is a turn of another conversation. Pass the `next` of the page before.")
        bound = reached.turn
    rows = view.rows(
        f"""SELECT id, erased_at IS NOT NULL AS erased FROM memory
            WHERE scope_id = %(scope)s AND thread = %(thread)s AND turn {"<" if backward else ">"} %(bound)s
            ORDER BY turn {"DESC" if backward else "ASC"} LIMIT %(count)s""",
        thread=origin.thread,
        bound=bound,
        count=count,
    )
    return _described(view, rows, forgotten)


def _described(view: View, rows: Sequence[Any], forgotten: bool) -> list[Turn]:
    ids = [row.id for row in rows]
    drawn = defaultdict(list)
    for turn_id, fact_id in view.rows(_FACTS, ids=ids, forgotten=forgotten):
        drawn[turn_id].append(fact_id)
    found = read.by_ids(view, [*ids, *(each for facts in drawn.values() for each in facts)])
    successors = {
        id: UUID(by) for id, each in found.items() if (by := each.superseded_by or each.outdated_by)
    }
    found |= read.by_ids(view, list(set(successors.values()) - found.keys()))
    shown = {id: each for id, each in found.items() if forgotten or withholding.is_live(each, view.now)}
    places = said_in(view, list(successors.values()))

    def replacement(memory_id: UUID) -> Replacement | None:
        by = successors.get(memory_id)
        if by is None or by not in shown or memory_id not in shown:
            return None
        return Replacement(shown[by], str(places[by]) if by in places else None)

    def existence(row: Any) -> Existence:
        if row.id not in found:
            return "erased" if row.erased else "held"
        return "live" if withholding.is_live(found[row.id], view.now) else "deleted"

    return [
        Turn(
            id=str(row.id),
            existence=existence(row),
            memory=shown.get(row.id),
            replaced_by=replacement(row.id),
            facts=[
                Fact(shown[each], replacement(each)) for each in drawn[row.id][:MAX_FACTS] if each in shown
            ],
            more_facts=len(drawn[row.id]) > MAX_FACTS,
        )
        for row in rows
    ]


def _place(view: View, memory_id: UUID) -> Any:
    turn_id = said_in(view, [memory_id]).get(memory_id)
    row = turn_id and view.row("SELECT thread, turn FROM memory WHERE id = %(id)s", id=turn_id)
    if not row:
        raise NotFound(f"This scope has no turn {memory_id}, nor a fact of that id that was drawn from one.")
    return row
