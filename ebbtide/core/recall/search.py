"""One search of several scopes: one question, candidates from each, and one order."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from typing import TypeVar
from uuid import UUID

from ebbtide.core.index import keywords
from ebbtide.core.recall import leads, snapshots, surveying
from ebbtide.core.recall.dense import Queries
from ebbtide.core.recall.early import EarlyVectors
from ebbtide.core.recall.request import EVERYTHING, Request, reaches
from ebbtide.core.recall.rules import question, slots
from ebbtide.core.recall.scope_search import Corpus, ScopeSearch, Surveyed
from ebbtide.core.runtime import Runtime, Space
from ebbtide.core.scopes import ScopeRef
from ebbtide.domain import prompt, terms
from ebbtide.domain.hits import Hits

T = TypeVar("T")


def run(
    rt: Runtime,
    refs: Sequence[ScopeRef],
    request: Request,
    *,
    everything: bool,
    prepare: Callable[[], object],
) -> Hits:
    """Each scope gives its own candidates. All are scored for one question, by the rarity of its words in all."""
    depths = [EVERYTHING.matching(request.where)] if everything else reaches(request)
    with closing(_Embeddings(rt, refs[0])) as embeddings, ExitStack() as loan:
        if not everything:
            embeddings.guess(refs, request.query)
        prepare()
        searches = deeper = _begin(
            rt, loan, embeddings, refs, request, plain=everything, use_snapshots=depths[0].every_live
        )
        if not searches:
            return Hits()
        for reach in depths:
            if not all(each.is_in_process(reach) for each in deeper):
                loan.close()  # No connection is held while Qdrant or an endpoint works, or a model loads.
            # What needs no vector comes first, in every scope, since the query is being embedded meanwhile.
            _each(rt, partial(ScopeSearch.gather_by_words, reach=reach), deeper)
            _each(rt, ScopeSearch.gather_by_meaning, deeper)
            corpus = Corpus(
                sum((each.corpus.frequencies for each in searches[1:]), searches[0].corpus.frequencies),
                sum(each.corpus.total for each in searches),
            )
            answered = [each.rank(corpus).answered for each in searches]
            found = any(answered) and all(
                corpus.frequencies[term] for term in searches[0].question.identifiers
            )
            if found or not (deeper := [each for each in searches if each.has_warm]):
                break
        return _merged(_each(rt, ScopeSearch.hits, searches), request, plain=everything)


def _begin(
    rt: Runtime,
    loan: ExitStack,
    embeddings: "_Embeddings",
    refs: Sequence[ScopeRef],
    request: Request,
    *,
    plain: bool,
    use_snapshots: bool,
) -> list[ScopeSearch]:
    """Their views share one connection, until `loan` is closed."""
    sql = loan.enter_context(rt.db.connect())
    names = [] if plain else question.possible_speakers(request.query)
    surveyed: list[Surveyed] = []
    speakers: list[str] = []
    for ref in refs:
        view, survey, snapshot = (
            snapshots.current(rt, sql, ref) if use_snapshots else (*surveying.survey(rt, sql, ref), None)
        )
        if survey and all(view.id != earlier.view.id for earlier in surveyed):
            view.keeps_connection = True
            loan.callback(setattr, view, "keeps_connection", False)
            spoken = snapshot.spoken if snapshot else partial(leads.spoken, view, view.partition)
            speakers += _speakers(view.id, names, spoken) if names else []
            surveyed.append(Surveyed(view, survey, snapshot))
    if not surveyed:
        return []
    home = surveyed[0].view
    asked = question.parse(request.query, speakers, home.now.astimezone(home.policy.zone))
    texts = tuple(clause.text for clause in asked.clauses)
    return [
        ScopeSearch(rt, each, request, asked, embeddings.start(each.survey.space, texts), plain)
        for each in surveyed
    ]


class _Embeddings:
    """Of one search's query, on another thread."""

    def __init__(self, rt: Runtime, home: ScopeRef) -> None:
        self._rt = rt
        self._started: dict[tuple[Space, tuple[str, ...]], Queries] = {}
        seen = snapshots.last_seen(rt, home)
        self._early = seen.early if seen else EarlyVectors()

    def guess(self, refs: Sequence[ScopeRef], query: str) -> None:
        """A model in this process starts before Postgres is asked, with the space and speakers of last time."""
        if (space := self._rt.last_space) and space.url is None:
            speakers: list[str] = []
            for seen in filter(None, (snapshots.last_seen(self._rt, ref) for ref in refs)):
                if seen.speakers:
                    names = question.possible_speakers(query)
                    speakers += _speakers(seen.basis.scope_id, names, seen.speakers.intersection)
            self.start(space, question.texts(query, speakers))

    def start(self, space: Space, texts: tuple[str, ...]) -> Queries:
        if (space, texts) not in self._started:
            self._started[space, texts] = Queries(self._rt, space, texts, self._early)
            self._rt.beside(self._started[space, texts].embed)
        return self._started[space, texts]

    def close(self) -> None:
        self._early.clear()


def _speakers(
    scope_id: UUID, names: Sequence[str], spoken: Callable[[list[int]], Iterable[int]]
) -> list[str]:
    """Those of the names that speak in a scope."""
    marks = dict(zip(keywords.hashed(scope_id, map(terms.spoken_by, names)), names, strict=True))
    return [marks[mark] for mark in spoken(list(marks))]


def _each(rt: Runtime, work: Callable[[ScopeSearch], T], searches: Sequence[ScopeSearch]) -> list[T]:
    """Side by side, unless all have snapshots: then there is little to wait for."""
    if all(each.has_snapshot for each in searches):
        return list(map(work, searches))
    others = [rt.beside(partial(work, each)) for each in searches[1:]]
    return [work(searches[0]), *(result() for result in others)]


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
