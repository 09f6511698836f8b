"""The same candidates as `Pool` gives, from a snapshot. What that cannot tell is still asked of Postgres."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from ebbtide.core.recall import leads
from ebbtide.core.recall.dense import Dense
from ebbtide.core.recall.pool import Leads, Pool
from ebbtide.core.recall.request import Reach
from ebbtide.core.recall.rules.candidates import Candidates
from ebbtide.core.recall.snapshots.snapshot import Snapshot
from ebbtide.core.scopes import View
from ebbtide.domain.shelves import CLOSED

_POSTGRES_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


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
        self._live = ~rows["hidden"] & ~(rows["expires"] & (rows["expires_us"] <= now_us))
        self._shelved = rows["shelf"] <= max(reach.shelves)
        self._eligible = self._live & self._shelved
        self._chosen = np.zeros(len(rows), bool)
        self._candidates: Candidates | None = None
        self._holds = snapshot.holds(list(terms))
        self._whole = CLOSED in snapshot.shelves
        # The turns of replaced facts are found by a link that a snapshot lacks.
        self._lacks_the_past = about_past and (
            not self._whole or rows["part_of"][rows["shelf"] == CLOSED].any()
        )
        self._by_the_clock = snapshot.find(
            [seq for seq, each in snapshot.arrays.marked.items() if each.by_the_clock]
        )
        self._searchable = (self._shelved & rows["embedded"] & ~rows["hidden"]).nonzero()[0]
        self._norms = np.maximum(rows["norm"][self._searchable], 1)

    @property
    def candidates(self) -> Candidates:
        if self._candidates is None:
            chosen = (self._chosen & self._live).nonzero()[0]
            rows, marked = self._rows.take(chosen), self._snapshot.arrays.marked
            seqs = marked.keys() & rows["seq"].tolist() if marked else ()
            self._candidates = Candidates(
                rows,
                self._eligible[chosen],
                self._snapshot.arrays.vectors.take(chosen, axis=0),
                list(self._terms.values()),
                self._holds.take(chosen, axis=1),
                {seq: marked[seq].marks for seq in seqs if marked[seq].marks},
            ).joined(self._fetched)
        return self._candidates

    def admitted(self, limit: int) -> list[int]:
        rows = self._rows[self._eligible][::-1]
        return list(rows["seq"][np.argsort(rows["shelf"], kind="stable")[:limit]].tolist())

    def postings(self, hashes: Sequence[int]) -> Sequence[leads.Postings]:
        most = leads.MAX_POSTINGS * len(self._reach.shelves)
        holds = dict(zip(self._terms, self._holds & self._shelved, strict=True))
        return [self._snapshot.seqs[holds[term]][:most] for term in hashes]

    def nearest(self, limit: int) -> Sequence[Leads] | None:
        queries = self._dense.query_vectors()
        if queries is None:
            return None
        if not len(self._searchable):
            return [[] for _ in queries]
        return [self._nearest(-self._cosines(query), limit) for query in queries]

    def _nearest(self, distances: NDArray[np.float64], limit: int) -> Leads:
        """Equals are in order of id, as `Dense` puts them."""
        last = min(limit, len(distances)) - 1
        within = distances <= np.partition(distances, last)[last]
        rows = self._searchable[within]
        order = np.lexsort((self._rows["id_start"][rows], distances[within]))
        return list(self._snapshot.seqs[rows[order[:limit]]].tolist())

    def _cosines(self, query: NDArray[np.int8]) -> NDArray[np.float64]:
        """Up to a factor. Not by BLAS, whose threads spin on the cores that the application needs."""
        products = np.einsum("ij,j->i", self._snapshot.arrays.vectors, query, dtype=np.int32)
        return np.asarray(products[self._searchable] / self._norms)

    def add(self, found: Leads, *, around: int = 0) -> None:
        if not found:
            return
        snapshot = self._snapshot
        given = snapshot.find(np.array(found, np.int64))
        turns = self._rows["part_of"][given]
        turns = turns[turns > 0]
        kin = snapshot.find(turns)
        places = snapshot.places[given]
        places = places[places > 0][:around]
        wanted = np.zeros(len(self._rows), bool)
        wanted[given] = wanted[kin] = wanted[snapshot.around(places)] = True
        # In a whole scope, what is missing is deleted. Otherwise it may be demoted or closed.
        exact = self._whole or (len(given) == len(found) and len(kin) == len(turns) and not len(places))
        if len(self._by_the_clock) and wanted[self._by_the_clock].any():
            exact = wanted[self._by_the_clock] = False
        if len(self._fetched):
            wanted[snapshot.find(self._fetched.seqs)] = False
        self._chosen |= wanted
        self._candidates = None
        if not exact or self._lacks_the_past:
            super().add(found, around=around)
            self._candidates = None
