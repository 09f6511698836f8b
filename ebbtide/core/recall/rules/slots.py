"""From scores to an order: what must stand above or below what, whatever it scored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.recall.rules import currency, ranking
from ebbtide.core.recall.rules.candidates import Candidates
from ebbtide.core.recall.rules.currency import STEP
from ebbtide.core.recall.rules.ranking import Column, Ranking
from ebbtide.domain.records import Memory
from ebbtide.domain.strategies import EXCERPTS

PLAUSIBLE = 0.3
SUPPRESSED = 0.5


@dataclass(frozen=True)
class Order:
    rows: list[int]
    """The eligible candidates' positions, best first, one for each group of duplicates."""
    strength: Column
    parts: dict[str, Column]
    owners: NDArray[np.intp]
    """For each candidate, the row whose parts it has."""
    own_parts: dict[str, Column]
    answered: bool
    """Whether each part of the question has a fair answer."""

    def parts_of(self, rows: list[int]) -> list[dict[str, float]]:
        table = np.array([*self.parts.values()])[:, self.owners[rows]]
        table = np.concatenate([table, *(column[None, rows] for column in self.own_parts.values())])
        names = [*self.parts, *self.own_parts]
        return [dict(zip(names, values, strict=True)) for values in table.T.round(4).tolist()]


NOTHING = Order([], np.zeros(0), {}, np.zeros(0, np.intp), {}, answered=False)


def arrange(
    candidates: Candidates,
    rankings: Sequence[Ranking],
    contests: Iterable[tuple[int, int]] = (),
    *,
    plain: bool = False,
    about_past: bool = False,
) -> Order:
    """`rankings` has the whole question first. `contests` are (older, newer) seqs, oldest first."""
    whole, *clauses = rankings
    eligible = candidates.eligible
    sound = eligible & ~candidates.rows["suppressed"]
    answered = all((each.match[sound] >= ranking.RELEVANT).any() for each in clauses or [whole])
    owners = np.arange(len(candidates)) if plain else candidates.owners
    # A part that stands for its turn has the turn's score.
    earned = whole.strength[owners]
    strength = earned.copy()
    moved = {}
    if plain:
        eligible = eligible & ~_fold_passages(candidates, strength)
    else:
        own = reduce(np.maximum, (each.own for each in rankings))
        eligible = currency.shown(candidates, own)
        sound &= eligible
        for clause in clauses:
            best = int(np.argmax(clause.strength[owners] * sound))
            if sound[best] and clause.match[owners == owners[best]].max() >= PLAUSIBLE:
                strength[best] = max(strength[best], earned[sound].max() - STEP)
        currency.raise_successors(candidates, eligible, own, strength, about_past=about_past)
        _raise_newer(candidates, strength, contests)
        _sink(strength, eligible & ~sound, sound & (whole.match >= PLAUSIBLE))
        moved["moved"] = strength - earned
    rows = np.lexsort((-candidates.rows["seq"], -strength))
    rows = rows[eligible[rows]]
    order = rows.tolist()
    if not plain:
        slots: dict[bytes, int] = {}
        for group, row in zip(candidates.rows["group"][rows].tolist(), order, strict=True):
            slots.setdefault(group, row)
        order = list(slots.values())
    return Order(order, strength, whole.parts, owners, moved, answered)


def _fold_passages(candidates: Candidates, strength: Column) -> np.ndarray:
    """Give each turn its best passage's strength, and say which rows those are. Erasing one takes its turn."""
    owners = candidates.owners
    folded = (owners != np.arange(len(owners))) & ~candidates.rows["is_fact"]
    np.maximum.at(strength, owners[folded], strength[folded])
    return np.asarray(folded)


def _raise_newer(candidates: Candidates, strength: Column, contests: Iterable[tuple[int, int]]) -> None:
    for older, newer in contests:
        rows, groups = candidates.row_of, candidates.rows["group"]
        if older in rows and newer in rows:
            rival = strength[groups == groups[rows[older]]].max()
            strength[rows[newer]] = max(strength[rows[newer]], rival + STEP)


def _sink(strength: Column, suppressed: np.ndarray, alternatives: np.ndarray) -> None:
    if suppressed.any():
        ceiling = strength[alternatives].min(initial=np.inf) - STEP
        strength[suppressed] *= np.clip(ceiling / max(strength[suppressed].max(), STEP), 0, SUPPRESSED)


def without_repeats(ranked: Sequence[tuple[Memory, bool]], k: int) -> list[Memory]:
    """The first k of (memory, is a summary), leaving out what would say the same thing again.

    A summary gives way when one of its sources would have a slot, or another summary has covered one.
    """
    distinct = []
    days: dict[tuple[str | None, ...], set[date | None]] = {}
    for memory, summary in ranked:
        wording = " ".join(memory.text.split()).rstrip(".!")
        same = wording[:1].lower() + wording[1:], memory.key, memory.environment, memory.speaker
        said = days.setdefault(same, set())
        # The same words on another day are another episode.
        day = memory.valid_from.date() if memory.kind == "episodic" else None
        if not said or (day and said.isdisjoint([day, None])):
            said.add(day)
            distinct.append((memory, summary))
    firsthand = [memory for memory, summary in distinct if not summary][:k]
    covered = {memory.sources[0] if memory.strategy in EXCERPTS else memory.id for memory in firsthand}
    kept = []
    for memory, summary in distinct:
        if summary:
            if not covered.isdisjoint([memory.id, *memory.sources]):
                continue
            covered.update([memory.id, *memory.sources])
        kept.append(memory)
    return kept[:k]
