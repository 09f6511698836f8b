"""One scope's part of a search: gather candidates, score them, and read the winners through the visibility view."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from ebbtide.core.index import keywords
from ebbtide.core.recall import leads, winners
from ebbtide.core.recall.dense import Dense, Queries
from ebbtide.core.recall.pool import Pool, in_turns
from ebbtide.core.recall.request import Reach, Request
from ebbtide.core.recall.rules import question, ranking, slots
from ebbtide.core.recall.snapshots import Snapshot, SnapshotPool
from ebbtide.core.recall.surveying import Survey
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View
from ebbtide.domain import terms
from ebbtide.domain.hits import Hits
from ebbtide.domain.shelves import HOT
from ebbtide.stores.postgres import array

# Up to these sizes a whole scope, or all that a filter admits, is scored.
SMALL_SCOPE = 64
FEW_ADMITTED = 256
MAX_LEADS = 8_000
MAX_WITHOUT_QDRANT = 2_000
MAX_EMBEDDED_HERE = 32


class Surveyed(NamedTuple):
    view: View
    survey: Survey
    snapshot: Snapshot | None


class Corpus(NamedTuple):
    """In how many of about `total` memories each of the question's terms occurs."""

    frequencies: Counter[str]
    total: int


class ScopeSearch:
    """Gather by words, then by meaning, then `rank`; again for a deeper reach if need be; then `hits`."""

    def __init__(
        self,
        rt: Runtime,
        surveyed: Surveyed,
        request: Request,
        asked: question.Question,
        queries: Queries,
        plain: bool,
    ) -> None:
        view, survey, snapshot = self._view, self._survey, self._snapshot = surveyed
        self.question = asked
        self.has_warm = survey.has_warm
        self.has_snapshot = snapshot is not None
        self._rt = rt
        self._request = request
        self._plain = plain
        self._dense = Dense(rt, view.id, queries, snapshot.fresh if snapshot else None)
        self._words = dict(zip(keywords.hashed(view.id, asked.terms), asked.terms, strict=True))
        marks = [*terms.stems(list(asked.speakers)), *map(terms.spoken_by, asked.speakers)]
        marks += [terms.BY_ASSISTANT] + [terms.TELLS_WHEN] * asked.concerns_time
        self._terms = self._words | dict(zip(keywords.hashed(view.id, marks), marks, strict=True))
        self._fresh: dict[int, bytes] = {}
        self._limit = min(10 + 3 * request.k, MAX_LEADS)
        self._ranked = 0

    def is_in_process(self, reach: Reach) -> bool:
        """Whether it waits for nothing but Postgres and a model that is loaded."""
        space = self._survey.space
        return self._covers(reach) and space.url is None and space == self._rt.last_space

    def _covers(self, reach: Reach) -> bool:
        return (
            self._snapshot is not None
            and reach.every_live
            and set(reach.shelves) <= set(self._snapshot.shelves)
        )

    def gather_by_words(self, reach: Reach) -> None:
        view, limit = self._view, self._limit
        make = partial(SnapshotPool, self._snapshot) if self._snapshot and self._covers(reach) else Pool
        pool = make(view, self._dense, reach, self._terms, about_past=self.question.about_past)
        self._reach, self._pool, self._nearest = reach, pool, None
        few = view.last_seq <= SMALL_SCOPE or reach.filtered
        admitted = pool.admitted(FEW_ADMITTED + 1) if few else []
        if not few or len(admitted) > FEW_ADMITTED:
            nearest = partial(pool.nearest, limit)
            self._nearest = self._rt.beside(nearest) if pool.asks_qdrant else nearest
        self._postings = pool.postings(list(self._words))
        self.corpus = Corpus(
            Counter(dict(zip(self._words.values(), map(len, self._postings), strict=True))),
            min(view.last_seq, view.policy.hot_cap) if reach.shelves == (HOT,) else view.last_seq,
        )
        if self._nearest is None:
            pool.add(admitted, around=self._around(len(admitted)))
        else:
            seqs = self._strongest(limit) + self._survey.unindexed
            if self.question.periods and not self._plain:
                with view.connected() as sql:
                    seqs += leads.dated(sql, reach, self.question.periods)
            pool.add(seqs, around=self._around(limit // 2))
        if self._dense.space.url is None:
            self._embed(self._unindexed())  # Early: `rank` will want most of these, or all.

    def gather_by_meaning(self) -> None:
        pool, limit, k = self._pool, self._limit, self._request.k
        if self._nearest is not None:
            nearest = self._nearest()
            while nearest is not None:
                pool.add(in_turns(nearest), around=self._around(limit // 2))
                if len(nearest[0]) < limit or pool.fill(nearest[0], k) or limit == MAX_LEADS:
                    break
                # Filters, holds or duplicates took too many of the leads.
                limit = min(limit * 4, MAX_LEADS)
                pool.add(self._strongest(limit))
                nearest = pool.nearest(limit)
            found = pool.candidates
            claims = set(found.rows["group"][found.eligible & (found.rows["part_of"] == 0)].tolist())
            if nearest is None or len(claims) < k:
                most = max(MAX_WITHOUT_QDRANT, k)
                pool.add(pool.admitted(most) + self._strongest(most))
        if not self._plain:
            pool.add_successors()
        self._ranked += len(pool.candidates)

    def rank(self, corpus: Corpus) -> slots.Order:
        self._whole = corpus
        self._order = self._arrange()
        return self._order

    def hits(self) -> Hits:
        reach, pool = self._reach, self._pool
        with self._view.connected() as sql:
            hits, constraints = winners.fetch(sql, self._request, reach, pool.candidates, self._order)
            contested = [hit.id for hit in hits if hit.contested and not self._plain]
            contests = leads.contests(sql, contested) if contested else []
        if contests:
            pool.add([newer for _, newer in contests])
            order = self._arrange(contests)
            with self._view.connected() as sql:
                hits, constraints = winners.fetch(sql, self._request, reach, pool.candidates, order)
        # Until a worker has embedded something, there is rightly no collection.
        lost = (
            ["qdrant-absent"]
            if self._dense.lacks_collection and pool.candidates.rows["embedded"].any()
            else []
        )
        return Hits(
            hits, constraints=constraints, ranked=self._ranked, unavailable=self._dense.unavailable + lost
        )

    def _around(self, turns: int) -> int:
        return 0 if self._plain else turns

    def _strongest(self, limit: int) -> list[int]:
        return leads.strongest(self._postings, self.corpus.total, limit)

    def _arrange(self, contests: list[tuple[int, int]] | None = None) -> slots.Order:
        found = self._pool.candidates
        if not len(found):
            return slots.NOTHING
        if self._dense.query_vectors() is not None:
            self._fresh |= self._embed(self._unindexed())
        similarities = self._dense.similarities_to(found.vectors, found.rows["embedded"])
        if fresh := {found.row_of[seq]: vector for seq, vector in self._fresh.items() if seq in found.row_of}:
            similarities[:, list(fresh)] = self._dense.similarities(list(fresh.values()))
        ranker = ranking.Ranker(self.question, found, *self._whole, self._view.now)
        rankings = [
            ranker.rank(clause, similarity, plain=self._plain)
            for clause, similarity in zip(self.question.clauses, similarities, strict=True)
        ]
        return slots.arrange(
            found,
            rankings,
            contests or (),
            plain=self._plain,
            about_past=self.question.about_past or bool(self._request.as_of),
        )

    def _unindexed(self) -> list[int]:
        """The candidates to embed here, since no worker has come to them yet."""
        found, room = self._pool.candidates, MAX_EMBEDDED_HERE - len(self._fresh)
        if found.rows["embedded"].all():
            return []
        # Not summaries: the night leaves many long ones waiting, and their sources are indexed.
        waiting = (found.eligible & ~found.rows["embedded"] & ~found.rows["summary"]).nonzero()[0].tolist()
        lacking = [row for row in reversed(waiting) if found.seqs[row] not in self._fresh]
        # The very newest get half of the room, and those that share the most words the rest.
        shared = found.holds.sum(axis=0)
        chosen = lacking[: room // 2] + sorted(lacking[room // 2 :], key=lambda row: -shared[row])
        return [found.seqs[row] for row in chosen[:room]]

    def _embed(self, seqs: list[int]) -> dict[int, bytes]:
        made = self._dense.fresh
        if lacking := [seq for seq in seqs if seq not in made]:
            with self._view.connected() as sql:
                texts = sql.rows(
                    f"""SELECT seq, (
                            SELECT text FROM content_{sql.partition} WHERE scope_id = %(scope)s AND seq = m.seq)
                        FROM visible m
                        WHERE scope_id = %(scope)s AND seq = ANY((SELECT %(seqs)s::bigint[])::bigint[])""",
                    seqs=array(lacking),
                )
            self._dense.embed_fresh(dict(texts))
        return {seq: made[seq] for seq in seqs if seq in made}
