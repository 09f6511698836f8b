"""From scores to an order: what must stand above or below what, whatever it scored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from ebbtide.core.recall.rules import currency, ranking
from ebbtide.core.recall.rules.currency import STEP
from ebbtide.core.recall.rules.ranking import Candidate, Column, Ranking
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
    answered: bool
    """Whether each part of the question has a fair answer."""

    def parts_of(self, row: int) -> dict[str, float]:
        return {name: round(column.item(row), 4) for name, column in self.parts.items()}


NOTHING = Order([], np.zeros(0), {}, answered=False)


def arrange(
    candidates: Sequence[Candidate],
    rankings: Sequence[Ranking],
    contests: Iterable[tuple[int, int]] = (),
    *,
    plain: bool = False,
    about_past: bool = False,
) -> Order:
    """`rankings` has the whole question first. `contests` are (older, newer) seqs, oldest first."""
    whole, *clauses = rankings
    eligible = np.array([each.eligible for each in candidates])
    sound = eligible & ~np.array([each.suppressed for each in candidates])
    answered = all((each.match[sound] >= ranking.RELEVANT).any() for each in clauses or [whole])
    owners = np.arange(len(candidates)) if plain else ranking.owners(candidates)
    # A part that stands for its turn has the turn's score.
    earned = whole.strength[owners]
    strength = earned.copy()
    parts = {name: column[owners] for name, column in whole.parts.items()}
    if plain:
        eligible &= ~_fold_passages(candidates, strength)
    else:
        own = np.max([each.own for each in rankings], axis=0)
        eligible = currency.shown(candidates, owners, own)
        sound &= eligible
        for clause in clauses:
            best = int(np.argmax(clause.strength[owners] * sound))
            if sound[best] and clause.match[owners == owners[best]].max() >= PLAUSIBLE:
                strength[best] = max(strength[best], earned[sound].max() - STEP)
        currency.raise_successors(candidates, owners, eligible, own, strength, about_past=about_past)
        _raise_newer(candidates, strength, contests)
        _sink(strength, eligible & ~sound, sound & (whole.match >= PLAUSIBLE))
        parts["moved"] = strength - earned
    slots: dict[bytes | int, int] = {}
    for row in np.lexsort((np.array([-each.seq for each in candidates]), -strength)).tolist():
        if eligible[row]:
            slots.setdefault(row if plain else candidates[row].group, row)
    return Order(list(slots.values()), strength, parts, answered)


def _fold_passages(candidates: Sequence[Candidate], strength: Column) -> np.ndarray:
    """Give each turn its best passage's strength, and say which rows those are. Erasing one takes its turn."""
    owners = ranking.owners(candidates)
    folded = (owners != np.arange(len(owners))) & ~np.array([each.is_fact for each in candidates])
    np.maximum.at(strength, owners[folded], strength[folded])
    return np.asarray(folded)


def _raise_newer(
    candidates: Sequence[Candidate], strength: Column, contests: Iterable[tuple[int, int]]
) -> None:
    rows = {each.seq: row for row, each in enumerate(candidates)}
    for older, newer in contests:
        if older in rows and newer in rows:
            group = candidates[rows[older]].group
            rival = max(strength[row] for row, each in enumerate(candidates) if each.group == group)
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
