"""Reading the best candidates. This last query decides what is returned, whatever the indexes said."""

from collections.abc import Sequence

from ebbtide.core.memories import read
from ebbtide.core.recall.request import EVERYTHING, Reach, Request
from ebbtide.core.recall.rules import ranking, slots
from ebbtide.core.scopes import View
from ebbtide.domain.hits import Hit
from ebbtide.domain.records import Memory

_CONSTRAINT = f"m.kind = 'constraint' AND m.erased_at IS NULL AND m.status = 'active' AND {read.LIVE}"
_SEQS = f"""ANY((SELECT %(seqs)s::bigint[] || ARRAY(
    SELECT seq FROM memory m WHERE scope_id = %(scope)s AND {_CONSTRAINT}))::bigint[])"""
# Said of both tables, so that no plan for their join can read the scope's whole content.
_WITH_CONSTRAINTS = f"m.seq = {_SEQS} AND c.seq = {_SEQS}"


def fetch(
    view: View, request: Request, reach: Reach, candidates: Sequence[ranking.Candidate], order: slots.Order
) -> tuple[list[Hit], list[Memory]]:
    """The hits, and the scope's constraints."""
    k, plain = request.k, reach.shelves == EVERYTHING.shelves
    scores = ranking.scores(order.strength)
    rows = [row for row in order.rows if scores[row] >= request.min_score]
    # Whether a summary repeats a source depends on the best k that are no summaries.
    firsthand = [place for place, row in enumerate(rows) if plain or not candidates[row].summary]
    count = firsthand[k - 1] + 1 if len(firsthand) >= k else len(rows)
    while True:
        wanted = {candidates[row].seq: row for row in rows[:count]}
        found = read.select(
            view,
            f"{_WITH_CONSTRAINTS} AND ({reach.condition} OR {_CONSTRAINT})",
            seqs=list(wanted),
            **reach.params,
        )
        ranked = [(found[seq], candidates[row].summary) for seq, row in wanted.items() if seq in found]
        kept = [memory for memory, _ in ranked[:k]] if plain else slots.without_repeats(ranked, k)
        if len(kept) == k or count >= len(rows):
            break
        count *= 4
    row_of = {memory.id: wanted[seq] for seq, memory in found.items() if seq in wanted}
    hits = [
        Hit(**vars(memory), score=scores[row], parts=order.parts_of(row), scope=view.name)
        for memory in kept
        for row in [row_of[memory.id]]
    ]
    constraints = {
        memory.group or memory.id: memory
        for _, memory in sorted(found.items())
        if memory.kind == "constraint" and memory.status == "active" and not plain
    }
    return hits, list(constraints.values())
