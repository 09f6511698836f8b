"""One search: gather candidates, score them, and read the winners through the visibility view."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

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

T = TypeVar("T")
R = TypeVar("R")

# Up to these sizes it is quicker to score a whole scope, or all that a filter admits, than to ask Qdrant.
SMALL_SCOPE = 64
FEW_ADMITTED = 256
MAX_LEADS = 8_000
MAX_WITHOUT_QDRANT = 2_000
MAX_EMBEDDED_HERE = 32
_SCOPES_AT_ONCE = 4


class _Corpus(NamedTuple):
    """In how many of about `total` memories each of the question's terms occurs."""

    frequencies: Counter[str]
    total: int


def run(rt: Runtime, refs: Sequence[ScopeRef], request: Request, *, everything: bool) -> Hits:
    """Each scope gives its own candidates. All are scored for one question, by the rarity of its words in all."""
    searches = _begin(rt, refs, request, plain=everything)
    if not searches:
        return Hits()
    deeper = searches
    for reach in [EVERYTHING.matching(request.where)] if everything else reaches(request):
        _side_by_side(partial(_Search.gather, reach=reach), deeper)
        corpus = _Corpus(
            sum((each.corpus.frequencies for each in searches), Counter()),
            sum(each.corpus.total for each in searches),
        )
        answered = [each.rank(corpus).answered for each in searches]
        found = any(answered) and all(corpus.frequencies[term] for term in searches[0].question.identifiers)
        if found or not (deeper := [each for each in searches if each.has_warm]):
            break
    return _merged(_side_by_side(_Search.hits, searches), request, plain=everything)


def _begin(rt: Runtime, refs: Sequence[ScopeRef], request: Request, *, plain: bool) -> list["_Search"]:
    names = [] if plain else question.possible_speakers(request.query)
    surveyed: list[tuple[View, leads.Survey]] = []
    for ref in refs:
        with scopes.reading(rt, ref) as view:
            if view.last_seq and all(view.id != earlier.id for earlier, _ in surveyed):
                surveyed.append((view, leads.survey(view, names)))
    if not surveyed:
        return []
    speakers = list(dict.fromkeys(name for _, survey in surveyed for name in survey.speakers))
    asked = question.parse(request.query, speakers, view.now.astimezone(surveyed[0][0].policy.zone))
    dense = Dense(rt, view.id, surveyed[0][1].space, [clause.text for clause in asked.clauses])
    return [
        _Search(rt, view, replace(survey, speakers=speakers), request, asked, dense, plain)
        for view, survey in surveyed
    ]


def _side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    if len(items) == 1:
        return [work(items[0])]
    with ThreadPoolExecutor(_SCOPES_AT_ONCE - 1) as beside:
        others = beside.map(work, items[1:])
        return [work(items[0]), *others]


def _merged(found: Sequence[Hits], request: Request, *, plain: bool) -> Hits:
    hits = list(found[0])
    if len(found) > 1:
        hits = sorted(chain(*found), key=lambda hit: -hit.score)
        if not plain:  # Words that two scopes both have take one slot.
            distinct = {each.id for each in slots.without_repeats([(hit, False) for hit in hits], request.k)}
            hits = [hit for hit in hits if hit.id in distinct]
        del hits[request.k :]
    constraints = [each for some in found for each in some.constraints]
    if request.token_budget is not None:
        hits = prompt.within(request.token_budget, constraints, hits)
    return Hits(
        hits,
        constraints=constraints,
        ranked=sum(each.ranked for each in found),
        unavailable=dict.fromkeys(code for each in found for code in each.unavailable),
    )


class _Search:
    """One scope's part: `gather`, then `rank`, again for a deeper reach if need be, then `hits`."""

    def __init__(
        self,
        rt: Runtime,
        view: View,
        survey: leads.Survey,
        request: Request,
        asked: question.Question,
        dense: Dense,
        plain: bool,
    ) -> None:
        self.question = asked
        self.has_warm = survey.has_warm
        self._rt = rt
        self._view = view
        self._survey = survey
        self._request = request
        self._plain = plain
        self._dense = dense.beside(view.id, survey.space)
        words = self.question.terms
        self._words = dict(zip(keywords.hashed(view.id, words), words, strict=True))
        marks = [*terms.stems(survey.speakers), *map(terms.spoken_by, survey.speakers)]
        marks += [terms.BY_ASSISTANT] + [terms.TELLS_WHEN] * self.question.asks_when
        self._terms = self._words | dict(zip(keywords.hashed(view.id, marks), marks, strict=True))
        self._frequencies: dict[str, int] = {}
        self._total = 0
        self._ranked = 0

    @property
    def corpus(self) -> _Corpus:
        return _Corpus(Counter(self._frequencies), self._total)

    @contextmanager
    def _connected(self) -> Iterator[View]:
        """A connection is held only for its queries, never while a model or Qdrant works."""
        with self._rt.db.connect() as sql:
            self._view.connection = sql.connection
            yield self._view

    def gather(self, reach: Reach) -> None:
        pool = self._leads(reach)
        if not self._plain and any(each.marks for each in pool.candidates):
            with self._connected() as sql:
                pool.add_successors(sql)
        self._reach, self._pool = reach, pool
        self._ranked += len(pool.candidates)

    def rank(self, corpus: _Corpus) -> slots.Order:
        self._whole = corpus
        self._order = self._arrange(self._pool)
        return self._order

    def _leads(self, reach: Reach) -> Pool:
        pool = Pool(self._survey, reach, self._terms, about_past=self.question.about_past)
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
                if self.question.periods and not self._plain:
                    seqs += leads.dated(sql, reach, self.question.periods)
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

    def _arrange(self, pool: Pool, contests: list[tuple[int, int]] | None = None) -> slots.Order:
        if not pool.candidates:
            return slots.NOTHING
        self._dense.embed_queries()
        self._embed_unindexed(pool)
        fresh = self._dense.fresh
        vectors = [
            own or fresh.get(each.seq) for each, own in zip(pool.candidates, pool.vectors, strict=True)
        ]
        ranker = ranking.Ranker(self.question, pool.candidates, *self._whole, self._view.now)
        rankings = [
            ranker.rank(clause, similarity, plain=self._plain)
            for clause, similarity in zip(
                self.question.clauses, self._dense.similarities(vectors), strict=True
            )
        ]
        return slots.arrange(
            pool.candidates,
            rankings,
            contests or (),
            plain=self._plain,
            about_past=self.question.about_past or bool(self._request.as_of),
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

    def hits(self) -> Hits:
        reach, pool, order = self._reach, self._pool, self._order
        with self._connected() as sql:
            hits, constraints = winners.fetch(sql, self._request, reach, pool.candidates, order)
            contested = [hit.id for hit in hits if hit.contested and not self._plain]
            contests = leads.contests(sql, contested) if contested else []
            pool.add(sql, [newer for _, newer in contests])
        if contests:
            order = self._arrange(pool, contests)
            with self._connected() as sql:
                hits, constraints = winners.fetch(sql, self._request, reach, pool.candidates, order)
        # Until a worker has embedded something, there is rightly no collection.
        lost = ["qdrant-absent"] if self._dense.lacks_collection and any(pool.vectors) else []
        return Hits(
            hits, constraints=constraints, ranked=self._ranked, unavailable=self._dense.unavailable + lost
        )
