"""Reading the best candidates. This last query decides what is returned, whatever the indexes said."""

from ebbtide.core.memories import read
from ebbtide.core.recall.request import EVERYTHING, Reach, Request
from ebbtide.core.recall.rules import ranking, slots
from ebbtide.core.recall.rules.candidates import Candidates
from ebbtide.core.scopes import View
from ebbtide.domain.hits import Hit
from ebbtide.domain.records import Memory
from ebbtide.stores.postgres import array

_CONSTRAINT = f"m.kind = 'constraint' AND m.erased_at IS NULL AND m.status = 'active' AND {read.LIVE}"
_SEQS = f"""ANY((SELECT %(seqs)s::bigint[] || ARRAY(
    SELECT seq FROM memory m WHERE scope_id = %(scope)s AND {_CONSTRAINT}))::bigint[])"""
# Said of both tables, so that no plan for their join can read the scope's whole content.
_WITH_CONSTRAINTS = f"m.seq = {_SEQS} AND c.seq = {_SEQS}"


def fetch(
    view: View, request: Request, reach: Reach, candidates: Candidates, order: slots.Order
) -> tuple[list[Hit], list[Memory]]:
    """The hits, and the scope's constraints."""
    k, plain = request.k, reach.shelves == EVERYTHING.shelves
    scores, summaries = ranking.scores(order.strength), candidates.rows["summary"].tolist()
    rows = [row for row in order.rows if scores[row] >= request.min_score]
    # Whether a summary repeats a source depends on the best k that are no summaries.
    firsthand = [place for place, row in enumerate(rows) if plain or not summaries[row]]
    count = firsthand[k - 1] + 1 if len(firsthand) >= k else len(rows)
    while True:
        wanted = {candidates.seqs[row]: row for row in rows[:count]}
        found = read.select(
            view,
            f"{_WITH_CONSTRAINTS} AND ({reach.condition} OR {_CONSTRAINT})",
            seqs=array(wanted),
            **reach.params,
        )
        ranked = [(found[seq], summaries[row]) for seq, row in wanted.items() if seq in found]
        kept = [memory for memory, _ in ranked[:k]] if plain else slots.without_repeats(ranked, k)
        if len(kept) == k or count >= len(rows):
            break
        count *= 4
    row_of = {memory.id: wanted[seq] for seq, memory in found.items() if seq in wanted}
    rows = [row_of[memory.id] for memory in kept]
    hits = [
        Hit(**vars(memory), score=scores[row], parts=parts, scope=view.name)
        for memory, row, parts in zip(kept, rows, order.parts_of(rows) if rows else (), strict=True)
    ]
    constraints = {
        memory.group or memory.id: memory
        for _, memory in sorted(found.items())
        if memory.kind == "constraint" and memory.status == "active" and not plain
    }
    return hits, list(constraints.values())
