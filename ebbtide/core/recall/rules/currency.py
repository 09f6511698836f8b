"""Giving the current answer: what stands for a turn and its facts, and where the outdated stands."""

from collections import defaultdict

import numpy as np

from ebbtide.core.recall.rules.candidates import Candidates, Flags
from ebbtide.core.recall.rules.ranking import Column

OUTDATED = 0.8
# In keywords. A turn this long is mostly about other things than its best part.
LONG_TURN = 100
# The share of its turn's match that a part needs to stand in for it.
ENOUGH, ENOUGH_IF_OUTDATED = 0.6, 0.4
FACT_OVER_PASSAGE = 1.25
# The rest of a turn is often on the subject of its outdated fact, and then matches about as well.
CLEARLY = 1.4
STEP = 1e-4


def shown(candidates: Candidates, own: Column) -> Flags:
    """Which may take a slot. Of a turn and its parts, that is the turn, unless a part answers better."""
    owners, lengths = candidates.owners, candidates.rows["length"]
    is_part = owners != np.arange(len(owners))
    allowed = candidates.eligible & ~is_part
    parts: dict[int, list[int]] = defaultdict(list)
    for row in (is_part & candidates.eligible).nonzero()[0].tolist():
        parts[owners.item(row)].append(row)
    for row, found in parts.items():
        marks = candidates.marks.get(candidates.seqs[row])
        best = _best_current(candidates, found, [fact for fact, _ in marks], own) if marks else None
        if best is not None:
            replaces = own[best] >= ENOUGH_IF_OUTDATED * own[row]
        else:
            best = max(found, key=own.item)
            fits = lengths.item(best) / 4 < lengths.item(row) < LONG_TURN
            replaces = not fits and own[best] >= ENOUGH * own[row]
        if replaces:
            allowed[row], allowed[best] = False, True
    return np.asarray(allowed)


def _best_current(candidates: Candidates, parts: list[int], facts: list[int], own: Column) -> int | None:
    """The fact about the dog is current, though its turn is outdated about the city. None if that is asked for.

    `facts` are the seqs of what has ended. An outdated passage may hold both, so it outweighs another passage
    but not a fact.
    """
    is_fact = candidates.rows["is_fact"]
    ended = [candidates.row_of[fact] for fact in facts if fact in candidates.row_of]
    outdated = [part for part in parts if candidates.seqs[part] in candidates.marks]
    current = [
        part
        for part in parts
        if part not in outdated
        and own[part] > CLEARLY * own[ended + outdated * (not is_fact[part])].max(initial=0)
    ]
    return max(
        current, key=lambda part: own[part] * (FACT_OVER_PASSAGE if is_fact[part] else 1), default=None
    )


def raise_successors(
    candidates: Candidates, allowed: Flags, own: Column, strength: Column, *, about_past: bool
) -> None:
    """What is outdated hands its place to what replaces it, and stands below."""
    if not candidates.marks:
        return
    rows, owners, marked = candidates.row_of, candidates.owners, sorted(candidates.marks)
    following = {fact: successor for seq in marked for fact, successor in candidates.marks[seq]}
    before = strength.copy()
    outdated = [seq for seq in marked if allowed[rows[seq]]]
    strength[[rows[seq] for seq in outdated]] *= 1 if about_past else OUTDATED
    for seq in outdated:
        facts = [fact for fact, _ in candidates.marks[seq]]
        latest = max(facts, key=lambda fact: own[rows[fact]] if fact in rows else 0)
        seen = set()
        while following.get(latest, 0) in rows and latest not in seen:
            seen.add(latest)
            latest = following[latest]
        if seen:
            slot = owners == owners[rows[latest]]
            strength[slot] = np.maximum(strength[slot], before[rows[seq]] + STEP)
