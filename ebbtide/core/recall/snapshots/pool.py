"""The same candidates as `Pool` gives, from a snapshot. What that cannot tell is still asked of Postgres."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.recall import leads
from ebbtide.core.recall.dense import Dense
from ebbtide.core.recall.pool import FEATURES, Leads, Pool
from ebbtide.core.recall.request import Reach
from ebbtide.core.recall.rules.ranking import Candidate
from ebbtide.core.recall.snapshots.snapshot import Snapshot
from ebbtide.core.scopes import View
from ebbtide.domain.shelves import CLOSED

_POSTGRES_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_NEIGHBOURS = np.arange(-2, 3)


class SnapshotPool(Pool):
    asks_qdrant = False

    def __init__(
        self,
        snapshot: Snapshot,
        view: View,
        dense: Dense,
        reach: Reach,
        terms: Mapping[int, str],
        *,
        about_past: bool,
    ) -> None:
        super().__init__(view, dense, reach, terms, about_past=about_past)
        self._snapshot = snapshot
        self._rows = rows = snapshot.arrays.rows
        now_us = (view.now - _POSTGRES_EPOCH) // timedelta(microseconds=1)
        self._live = ~rows["hidden"] & (rows["expires_us"] > now_us)
        self._shelved = rows["shelf"] <= max(reach.shelves)
        self._eligible = self._live & self._shelved
        self._wanted = self._live.copy()
        self._holding = {term: snapshot.holding(term) for term in terms}
        self._has = np.zeros((len(terms), len(rows)), bool)
        for has, holding in zip(self._has, self._holding.values(), strict=True):
            has[holding] = True
        self._by_place = np.argsort(snapshot.places, kind="stable")
        self._places = snapshot.places[self._by_place]
        self._whole = CLOSED in snapshot.shelves
        # The turns of replaced facts are found by a link that a snapshot lacks.
        self._lacks_the_past = about_past and bool(rows["part_of"][rows["shelf"] == CLOSED].any())
        self._searchable = np.flatnonzero(self._shelved & rows["embedded"] & ~rows["hidden"])
        self._norms = rows["norm"][self._searchable].clip(min=1)

    @staticmethod
    def covers(snapshot: Snapshot, reach: Reach) -> bool:
        return reach.every_live and set(reach.shelves) <= set(snapshot.shelves)

    def admitted(self, limit: int) -> list[int]:
        rows = self._rows[self._eligible][::-1]
        return list(rows["seq"][np.argsort(rows["shelf"], kind="stable")[:limit]].tolist())

    def postings(self, hashes: Sequence[int]) -> Sequence[leads.Postings]:
        most = leads.MAX_POSTINGS * len(self._reach.shelves)
        holders = (self._holding[term] for term in hashes)
        return [self._snapshot.seqs[rows[self._shelved[rows]][:most]] for rows in holders]

    def nearest(self, limit: int) -> Sequence[Leads] | None:
        queries = self._dense.query_vectors()
        if queries is None:
            return None
        if not len(self._searchable):
            return [[] for _ in queries]
        seqs = self._snapshot.seqs[self._searchable]
        return [seqs[_smallest(-self._cosines(query), limit)].tolist() for query in queries]

    def _cosines(self, query: NDArray[np.int8]) -> NDArray[np.float64]:
        """Up to a factor. Not by BLAS, whose threads spin on the cores that the application needs."""
        products = np.einsum("ij,j->i", self._snapshot.arrays.vectors, query, dtype=np.int32)
        return np.asarray(products[self._searchable] / self._norms)

    def add(self, found: Leads, *, around: int = 0) -> None:
        if not found:
            return
        given = self._snapshot.find(np.array(found, np.int64))
        turns = self._rows["part_of"][given]
        kin = self._snapshot.find(turns[turns > 0])
        places = self._snapshot.places[given]
        places = (places[places > 0][:around, None] + _NEIGHBOURS).ravel()
        near = np.searchsorted(self._places, places).clip(max=len(self._places) - 1)
        near = self._by_place[near[self._places[near] == places]]
        rows = np.unique(np.concatenate([given, kin, near]))
        exact = self._take_rows(rows[self._wanted[rows]])
        # In a whole scope, what is missing is deleted. Otherwise it may be demoted or closed.
        complete = len(given) == len(found) and len(kin) == np.count_nonzero(turns) and not len(places)
        if not exact or self._lacks_the_past or not (self._whole or (complete and not self._about_past)):
            super().add(found, around=around)

    def _take_rows(self, rows: NDArray[np.intp]) -> bool:
        """False if some were left out."""
        self._wanted[rows] = False
        _, vectors, _, marked = self._snapshot.arrays
        terms, held = list(self._terms.values()), defaultdict(list)
        for term, place in zip(*(each.tolist() for each in np.nonzero(self._has[:, rows])), strict=True):
            held[place].append(terms[term])
        records, exact = self._rows[rows], True
        columns = [records["seq"], self._eligible[rows], *(records[name] for name in FEATURES)]
        sent, width = vectors[rows].tobytes(), vectors.shape[1]
        embedded = records["embedded"].tolist()
        for place, features in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
            mark = marked.get(features[0])
            if mark and mark.by_the_clock:
                exact = False
            elif features[0] not in self._known:
                candidate = Candidate._make(
                    (*features, mark.marks if mark else (), frozenset(held.get(place, ())))
                )
                self._take(candidate, sent[place * width : (place + 1) * width] if embedded[place] else None)
        self.candidates.sort()
        return exact


def _smallest(values: NDArray[np.float64], limit: int) -> NDArray[np.intp]:
    some = np.argpartition(values, limit)[:limit] if limit < len(values) else np.arange(len(values))
    return some[np.argsort(values[some], kind="stable")]
