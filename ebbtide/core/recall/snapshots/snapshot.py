"""The arrays of one scope at one version. A change makes a new snapshot, so threads can share one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ebbtide.core.recall.early import EarlyVectors
from ebbtide.core.recall.rules.candidates import Flags, equally_wide
from ebbtide.core.recall.surveying import Basis
from ebbtide.domain.shelves import HOT

_OVERHEAD_BYTES = 4_000
_MARKED_BYTES = 600
_NEIGHBOURS = np.arange(-2, 3)


class Marked(NamedTuple):
    """Of a memory that something may have made outdated."""

    marks: list[list[int]]
    depends_on: list[int]
    """The seqs whose state decides which marks are in force."""
    by_the_clock: bool
    """One of them has an expiry, so `marks` can go out of date with no change."""


class Arrays(NamedTuple):
    rows: NDArray[Any]
    """One record a memory, in order of seq."""
    vectors: NDArray[np.int8]
    """One for each of the rows. Zeros where it is not `embedded`."""
    terms: NDArray[np.int64]
    """The hashed terms of every row, end to end."""
    marked: Mapping[int, Marked]

    def replacing(self, seqs: Collection[int], new: "Arrays") -> "Arrays":
        """Without these seqs, and with what was read of them anew."""
        kept = np.ones(len(self.rows), bool)
        kept[_found(self.rows["seq"], np.fromiter(seqs, np.int64))] = False
        first = len(kept) if kept.all() else int(kept.argmin())
        if len(new.rows):
            first = min(first, int(np.searchsorted(self.rows["seq"], new.rows["seq"][0])))
        # Most changes are to the newest rows, so only the tail is put in order again.
        split = int(self.rows["term_count"][:first].sum())
        old, kept = self.rows[first:], kept[first:]
        rows = _joined(old.compress(kept), new.rows)
        order = np.argsort(rows["seq"])
        terms = np.concatenate([self.terms[split:][np.repeat(kept, old["term_count"])], new.terms])
        terms = terms[np.argsort(np.repeat(rows["seq"], rows["term_count"]), kind="stable")]
        before, after = equally_wide(self.vectors, new.vectors)
        return Arrays(
            _joined(self.rows[:first], rows.take(order)),
            np.concatenate([before[:first], np.concatenate([before[first:][kept], after])[order]]),
            np.concatenate([self.terms[:split], terms]),
            {seq: each for seq, each in self.marked.items() if seq not in seqs} | dict(new.marked),
        )


@dataclass(frozen=True)
class Snapshot:
    basis: Basis
    last_seq: int
    changes: int
    shelves: tuple[int, ...]
    """It has every memory of these shelves."""
    arrays: Arrays
    fresh: dict[int, bytes] = field(default_factory=dict)
    """The vectors, by seq, that this process made for memories that no worker had embedded yet."""
    speakers: set[int] = field(default_factory=set)
    """The marks that `spoken` has found so far."""
    early: EarlyVectors = field(default_factory=EarlyVectors)

    @cached_property
    def nbytes(self) -> int:
        rows, vectors, terms, marked = self.arrays
        derived = 4 * self.seqs.nbytes
        return (
            _OVERHEAD_BYTES
            + rows.nbytes
            + vectors.nbytes
            + terms.nbytes
            + derived
            + _MARKED_BYTES * len(marked)
        )

    @cached_property
    def seqs(self) -> NDArray[np.int64]:
        return np.ascontiguousarray(self.arrays.rows["seq"])

    @cached_property
    def _term_ends(self) -> NDArray[np.int64]:
        return np.cumsum(self.arrays.rows["term_count"], dtype=np.int64)

    @cached_property
    def places(self) -> NDArray[np.int64]:
        """Each turn's session and position as one number, and -1 for what is no turn of a session."""
        thread, turn = self.arrays.rows["thread"], self.arrays.rows["turn"]
        return np.where((thread > 0) & (turn > 0), (thread << 32) + turn, -1)

    @cached_property
    def _by_place(self) -> NDArray[np.intp]:
        return self.places.argsort(kind="stable")

    def holds(self, terms: Sequence[int]) -> Flags:
        """One row a term, and one column a memory."""
        holds = np.zeros((len(terms), len(self.seqs)), bool)
        if terms and len(self.arrays.terms):
            matches = np.array(terms)[:, None] == self.arrays.terms
            which, places = np.divmod(matches.ravel().nonzero()[0], matches.shape[1])
            holds[which, self._term_ends.searchsorted(places, "right")] = True
        return holds

    def spoken(self, marks: Sequence[int]) -> list[int]:
        """Those of these speakers' marks that a hot turn has."""
        rows = self.arrays.rows
        turns = rows["is_turn"] & rows["labelled"] & (rows["shelf"] == HOT)
        found = list(compress(marks, (self.holds(marks) & turns).any(axis=1))) if turns.any() else []
        self.speakers.update(found)
        return found

    def find(self, seqs: ArrayLike) -> NDArray[np.intp]:
        """The rows of those of these seqs that it has, in their order."""
        return _found(self.seqs, np.asarray(seqs, np.int64))

    def around(self, places: NDArray[np.int64]) -> NDArray[np.intp]:
        """The rows of the turns up to two before and after these."""
        if not len(places):
            return np.zeros(0, np.intp)
        return self._by_place[_found(self.places[self._by_place], (places[:, None] + _NEIGHBOURS).ravel())]


def _found(ordered: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.intp]:
    if not len(ordered) or not len(wanted):
        return np.zeros(0, np.intp)
    places = ordered.searchsorted(wanted)
    return places.compress(ordered.take(places, mode="clip") == wanted)


def _joined(some: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    """As bytes: numpy would copy records field by field."""
    return np.frombuffer(b"".join([some.view(np.uint8).data, others.view(np.uint8).data]), some.dtype)
