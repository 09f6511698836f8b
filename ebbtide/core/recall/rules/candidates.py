"""The memories that a search scores, as columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Vectors = NDArray[np.int8]

FEATURES = np.dtype(
    [
        ("seq", "i8"),
        ("group", "V16"),
        ("thread", "i8"),
        ("turn", "i4"),
        ("at", "f8"),
        ("importance", "f8"),
        ("confidence", "f8"),
        ("helped", "i4"),
        ("misled", "i4"),
        ("stale", "?"),
        ("suppressed", "?"),
        ("summary", "?"),
        ("part_of", "i8"),  # For a fact drawn from a turn, or a passage of one: the turn's seq. Otherwise 0.
        ("is_fact", "?"),
        ("length", "i4"),
        ("information", "f4"),
        ("labelled", "?"),  # It has a speaker.
        ("asks", "?"),
        ("embedded", "?"),
    ]
)


@dataclass(frozen=True)
class Candidates:
    rows: NDArray[Any]
    """Records with the fields of FEATURES, in order of seq."""
    eligible: Flags
    """Whether each may be returned. One that may not still lends to its neighbours."""
    vectors: Vectors
    """Zeros where it is not `embedded`."""
    terms: Sequence[str]
    """Those that the question is concerned with."""
    holds: Flags
    """One row a term, and one column a candidate."""
    marks: Mapping[int, Sequence[Sequence[int]]]
    """By seq, why one is outdated: the seqs of a fact that it says, and of what replaces that, or 0."""

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def seqs(self) -> list[int]:
        return list(self.rows["seq"].tolist())

    @cached_property
    def row_of(self) -> dict[int, int]:
        return dict(zip(self.seqs, range(len(self.rows)), strict=True))

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """For each, the row of the turn that it shares a slot with, or else its own."""
        own, part_of = np.arange(len(self.rows)), self.rows["part_of"]
        if not part_of.any():
            return own
        turns = np.searchsorted(self.rows["seq"], part_of).clip(max=len(own) - 1)
        return np.where((self.rows["seq"][turns] == part_of) & self.eligible[turns], turns, own)

    def joined(self, other: "Candidates") -> "Candidates":
        """With other memories, for the same terms."""
        if not len(self) or not len(other):
            return self if len(self) else other
        names = list(FEATURES.names or ())
        rows = np.concatenate([each.rows[names].astype(FEATURES) for each in (self, other)])
        order = np.argsort(rows["seq"])
        return Candidates(
            rows.take(order),
            np.concatenate([self.eligible, other.eligible])[order],
            np.concatenate(equally_wide(self.vectors, other.vectors))[order],
            self.terms,
            np.concatenate([self.holds, other.holds], axis=1)[:, order],
            {**self.marks, **other.marks},
        )


NONE = Candidates(
    np.zeros(0, FEATURES), np.zeros(0, bool), np.zeros((0, 0), np.int8), (), np.zeros((0, 0), bool), {}
)


def stacked(vectors: Sequence[bytes | None]) -> Vectors:
    width = max(map(len, filter(None, vectors)), default=0)
    whole = b"".join(each or bytes(width) for each in vectors)
    return np.frombuffer(whole, np.int8).reshape(len(vectors), width)


def equally_wide(*matrices: Vectors) -> list[Vectors]:
    """A matrix has no columns if none of its rows is embedded."""
    width = max(each.shape[1] for each in matrices)
    return [each if each.shape[1] == width else np.zeros((len(each), width), np.int8) for each in matrices]
