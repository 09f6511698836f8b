"""One search: gather candidates, score them, and read the winners through the visibility view."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, zip_longest

from ebbtide.core import scopes
from ebbtide.core.index import keywords
from ebbtide.core.recall import leads, winners
from ebbtide.core.recall.dense import Dense
from ebbtide.core.recall.pool import Pool
from ebbtide.core.recall.request import EVERYTHING, Reach, Request, reaches
from ebbtide.core.recall.rules import question, ranking, slots
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain import prompt, terms
from ebbtide.domain.hits import Hits
from ebbtide.domain.shelves import HOT

# Up to these sizes it is quicker to score a whole scope, or all that a filter admits, than to ask Qdrant.
SMALL_SCOPE = 64
FEW_ADMITTED = 256
MAX_LEADS = 8_000
MAX_WITHOUT_QDRANT = 2_000
MAX_EMBEDDED_HERE = 32


def run(rt: Runtime, ref: ScopeRef, request: Request, *, everything: bool) -> Hits:
    with scopes.reading(rt, ref) as view:
        if not view.last_seq:
            return Hits()
        survey = leads.survey(view, [] if everything else question.possible_speakers(request.query))
    search = _Search(rt, view, survey, request, plain=everything)
    for reach in [EVERYTHING.matching(request.where)] if everything else reaches(request):
        pool = search.gather(reach)
        order = search.order(pool)
        if not survey.has_warm or (order.answered and not search.lacks_identifier):
            break
    return search.hits(reach, pool, order)


class _Search:
    def __init__(
        self, rt: Runtime, view: View, survey: leads.Survey, request: Request, *, plain: bool
    ) -> None:
        self._rt = rt
        self._view = view
        self._survey = survey
        self._request = request
        self._plain = plain
        self._question = question.parse(request.query, survey.speakers, view.now)
        self._dense = Dense(rt, view.id, survey.space, [clause.text for clause in self._question.clauses])
        words = self._question.terms
        self._words = dict(zip(keywords.hashed(view.id, words), words, strict=True))
        marks = [*terms.stems(survey.speakers), *map(terms.spoken_by, survey.speakers)]
        marks += [terms.BY_ASSISTANT] + [terms.TELLS_WHEN] * self._question.asks_when
        self._terms = self._words | dict(zip(keywords.hashed(view.id, marks), marks, strict=True))
        self._frequencies: dict[str, int] = {}
        self._total = 0
        self._ranked = 0

    @property
    def lacks_identifier(self) -> bool:
        return not all(self._frequencies[term] for term in self._question.identifiers)

    @contextmanager
    def _connected(self) -> Iterator[View]:
        """A connection is held only for its queries, never while a model or Qdrant works."""
        with self._rt.db.connect() as sql:
            self._view.connection = sql.connection
            yield self._view

    def gather(self, reach: Reach) -> Pool:
        pool = self._leads(reach)
        if not self._plain and any(each.marks for each in pool.candidates):
            with self._connected() as sql:
                pool.add_successors(sql)
        return pool

    def _leads(self, reach: Reach) -> Pool:
        pool = Pool(self._survey, reach, self._terms, about_past=self._question.about_past)
        k, policy, size = self._request.k, self._view.policy, self._view.last_seq
        self._total = min(size, policy.hot_cap) if reach.shelves == (HOT,) else size
        limit = min(10 + 3 * k, MAX_LEADS)
        if size <= SMALL_SCOPE or reach.filtered:
            with self._connected() as sql:
                admitted = leads.admitted(sql, reach, FEW_ADMITTED + 1)
                if len(admitted) <= FEW_ADMITTED:
                    self._postings(sql, reach)
                    pool.add(sql, admitted, around=self._around(len(admitted)))
                    return pool
        with ThreadPoolExecutor(1) as beside:
            nearing = beside.submit(self._dense.nearest, reach.shelves, limit)
            with self._connected() as sql:
                postings = self._postings(sql, reach)
                seqs = leads.strongest(postings, self._total, limit) + self._survey.unindexed
                if self._question.periods and not self._plain:
                    seqs += leads.dated(sql, reach, self._question.periods)
                pool.add(sql, seqs, around=self._around(limit // 2))
            nearest = nearing.result()
        while nearest is not None:
            ids = [each for each in dict.fromkeys(chain(*zip_longest(*nearest))) if each]
            with self._connected() as sql:
                pool.add(sql, ids=ids, around=self._around(limit // 2))
                if len(nearest[0]) < limit or pool.slots(nearest[0]) >= k or limit == MAX_LEADS:
                    break
                # Filters, holds or duplicates took too many of the leads.
                limit = min(limit * 4, MAX_LEADS)
                pool.add(sql, leads.strongest(postings, self._total, limit))
            nearest = self._dense.nearest(reach.shelves, limit)
        if (
            nearest is None
            or len({each.group for each in pool.candidates if each.eligible and not each.part_of}) < k
        ):
            with self._connected() as sql:
                most = max(MAX_WITHOUT_QDRANT, k)
                pool.add(sql, leads.admitted(sql, reach, most) + leads.strongest(postings, self._total, most))
        return pool

    def _around(self, turns: int) -> int:
        return 0 if self._plain else turns

    def _postings(self, sql: View, reach: Reach) -> list[list[int]]:
        found = leads.postings(sql, self._survey.partition, reach, list(self._words))
        self._frequencies = dict(zip(self._words.values(), map(len, found), strict=True))
        return found

    def order(self, pool: Pool, contests: list[tuple[int, int]] | None = None) -> slots.Order:
        if not pool.candidates:
            return slots.NOTHING
        self._dense.embed_queries()
        self._embed_unindexed(pool)
        fresh = self._dense.fresh
        vectors = [
            own or fresh.get(each.seq) for each, own in zip(pool.candidates, pool.vectors, strict=True)
        ]
        ranker = ranking.Ranker(
            self._question, pool.candidates, self._frequencies, self._total, self._view.now
        )
        rankings = [
            ranker.rank(clause, similarity, plain=self._plain)
            for clause, similarity in zip(
                self._question.clauses, self._dense.similarities(vectors), strict=True
            )
        ]
        self._ranked += 0 if contests else len(pool.candidates)
        return slots.arrange(
            pool.candidates,
            rankings,
            contests or (),
            plain=self._plain,
            about_past=self._question.about_past or bool(self._request.as_of),
        )

    def _embed_unindexed(self, pool: Pool) -> None:
        room = MAX_EMBEDDED_HERE - len(self._dense.fresh)
        lacking = [
            each
            for each, vector in zip(pool.candidates, pool.vectors, strict=True)
            # Not summaries: the night leaves many long ones waiting, and their sources are indexed.
            if vector is None and each.eligible and not each.summary and each.seq not in self._dense.fresh
        ]
        if not (lacking and room and self._dense.can_compare):
            return
        # The very newest get half of the room, and those that share the most words the rest.
        lacking.sort(key=lambda each: -each.seq)
        chosen = lacking[: room // 2] + sorted(lacking[room // 2 :], key=lambda each: -len(each.terms))
        with self._connected() as sql:
            texts = sql.rows(
                """SELECT seq, (SELECT text FROM content WHERE scope_id = %(scope)s AND seq = m.seq)
                   FROM visible m WHERE scope_id = %(scope)s AND seq = ANY(%(seqs)s::bigint[])""",
                seqs=[each.seq for each in chosen[:room]],
            )
        self._dense.embed_fresh(dict(texts))

    def hits(self, reach: Reach, pool: Pool, order: slots.Order) -> Hits:
        with self._connected() as sql:
            hits, constraints = winners.fetch(sql, self._request, reach, pool.candidates, order)
            contested = [hit.id for hit in hits if hit.contested and not self._plain]
            contests = leads.contests(sql, contested) if contested else []
            pool.add(sql, [newer for _, newer in contests])
        if contests:
            order = self.order(pool, contests)
            with self._connected() as sql:
                hits, constraints = winners.fetch(sql, self._request, reach, pool.candidates, order)
        if self._request.token_budget is not None:
            hits = prompt.within(self._request.token_budget, constraints, hits)
        # Until a worker has embedded something, there is rightly no collection.
        lost = ["qdrant-absent"] if self._dense.lacks_collection and any(pool.vectors) else []
        return Hits(
            hits, constraints=constraints, ranked=self._ranked, unavailable=self._dense.unavailable + lost
        )
