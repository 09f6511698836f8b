"""Giving the current answer: what stands for a turn and its facts, and where the outdated stands."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.recall.rules.ranking import Candidate, Column

OUTDATED = 0.8
# In keywords. A turn this long is mostly about other things than its best part.
LONG_TURN = 100
# The share of its turn's match that a part needs to stand in for it.
ENOUGH, ENOUGH_IF_OUTDATED = 0.6, 0.4
FACT_OVER_PASSAGE = 1.25
# The rest of a turn is often on the subject of its outdated fact, and then matches about as well.
CLEARLY = 1.4
STEP = 1e-4


def shown(candidates: Sequence[Candidate], owners: NDArray[np.intp], own: Column) -> NDArray[np.bool_]:
    """Which may take a slot. Of a turn and its parts, that is the turn, unless a part answers better."""
    rows = {each.seq: row for row, each in enumerate(candidates)}
    allowed = np.array([each.eligible for each in candidates])
    parts: dict[int, list[int]] = defaultdict(list)
    for row, owner in enumerate(owners.tolist()):
        if owner != row:
            allowed[row] = False
            parts[owner] += [row] * candidates[row].eligible
    for row, found in parts.items():
        turn = candidates[row]
        best = _best_current(candidates, found, [rows[fact] for fact, _ in turn.marks if fact in rows], own)
        if turn.marks and best is not None:
            replaces = own[best] >= ENOUGH_IF_OUTDATED * own[row]
        else:
            best = max(found, key=own.__getitem__, default=row)
            fits = candidates[best].length / 4 < turn.length < LONG_TURN
            replaces = not fits and own[best] >= ENOUGH * own[row]
        if replaces:
            allowed[row], allowed[best] = False, True
    return allowed


def _best_current(
    candidates: Sequence[Candidate], parts: list[int], ended: list[int], own: Column
) -> int | None:
    """The fact about the dog is current, though its turn is outdated about the city. None if that is asked for.

    An outdated passage may hold both, so it outweighs another passage but not a fact.
    """
    outdated = [part for part in parts if candidates[part].marks]
    current = [
        part
        for part in parts
        if part not in outdated
        and own[part] > CLEARLY * own[ended + outdated * (not candidates[part].is_fact)].max(initial=0)
    ]
    return max(
        current,
        key=lambda part: own[part] * (FACT_OVER_PASSAGE if candidates[part].is_fact else 1),
        default=None,
    )


def raise_successors(
    candidates: Sequence[Candidate],
    owners: NDArray[np.intp],
    allowed: NDArray[np.bool_],
    own: Column,
    strength: Column,
    *,
    about_past: bool,
) -> None:
    """What is outdated hands its place to what replaces it, and stands below."""
    rows = {each.seq: row for row, each in enumerate(candidates)}
    following = {fact: successor for each in candidates for fact, successor in each.marks}
    before = strength.copy()
    outdated = [row for row, each in enumerate(candidates) if each.marks and allowed[row]]
    strength[outdated] *= 1 if about_past else OUTDATED
    for row in outdated:
        facts = [fact for fact, _ in candidates[row].marks]
        latest = max(facts, key=lambda fact: own[rows[fact]] if fact in rows else 0)
        seen = set()
        while following.get(latest, 0) in rows and latest not in seen:
            seen.add(latest)
            latest = following[latest]
        if seen:
            slot = owners == owners[rows[latest]]
            strength[slot] = np.maximum(strength[slot], before[row] + STEP)
