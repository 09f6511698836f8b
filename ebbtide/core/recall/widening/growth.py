"""Growing a topic from its best matches. Every step has a limit, so a large scope is never read whole."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from uuid import UUID

import numpy as np

from ebbtide.core.index import keywords
from ebbtide.core.memories import read
from ebbtide.core.recall import leads, surveying
from ebbtide.core.recall.dense import Dense, Queries
from ebbtide.core.recall.request import EVERYTHING, Request
from ebbtide.core.recall.rules import question, ranking
from ebbtide.core.recall.widening import wording
from ebbtide.core.recall.widening.field import Field
from ebbtide.core.recall.widening.rules import Candidate, Topic
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.hits import Hit, Hits
from ebbtide.errors import InvalidInput

MAX_K = 1_000
# A scope of up to this many memories is read whole. Of a larger one, this many show what is typical.
SAMPLE = 300
ROUNDS = 3
SEEDS_A_ROUND = 6
LEADS_A_SEED = 15
TERMS_A_ROUND = 40
MOST_HOLDERS = 20
MAX_WITHOUT_QDRANT = 2_000
# The strength that scores 0.63.
_STRONG = 4


def run(rt: Runtime, refs: Sequence[ScopeRef], request: Request) -> Hits:
    """The topic grows in each scope on its own."""
    if request.k > MAX_K:
        raise InvalidInput(f"With `widen`, `k` may be at most {MAX_K}.")
    found: dict[UUID, Hits] = {}
    for ref in refs:
        with rt.db.connect() as sql:
            view, survey = surveying.survey(rt, sql, ref)
        if survey and view.id not in found:
            found[view.id] = _Growth(rt, view, survey, request).hits()
    return Hits(
        sorted(chain(*found.values()), key=lambda hit: -hit.score)[: request.k],
        ranked=sum(each.ranked for each in found.values()),
        unavailable=dict.fromkeys(code for each in found.values() for code in each.unavailable),
    )


class _Growth:
    def __init__(self, rt: Runtime, view: View, survey: surveying.Survey, request: Request) -> None:
        self._rt = rt
        self._view = view
        self._survey = survey
        self._request = request
        self._reach = EVERYTHING.matching(request.where)
        self._question = question.parse(request.query, (), view.now)
        texts = [clause.text for clause in self._question.clauses]
        self._dense = Dense(rt, view.id, Queries(rt, survey.space, texts))
        self._field = Field(survey, self._reach, self._dense, view.id)
        self._whole = view.last_seq <= SAMPLE
        self._asked: dict[int, float] = {}
        self._frequencies: dict[int, int] = {}
        self._followed: set[int] = set()
        self._ranked = 0

    def hits(self) -> Hits:
        self._start()
        topic = self._topic()
        for _ in range(ROUNDS):
            if topic:
                self._follow(topic)
                topic = self._topic()
        hits = self._read(topic.candidates()[: self._request.k]) if topic else []
        # Until a worker has embedded something, there is rightly no collection.
        lost = ["qdrant-absent"] if self._dense.lacks_collection and self._field.is_indexed else []
        return Hits(hits, ranked=self._ranked, unavailable=self._dense.unavailable + lost)

    def _start(self) -> None:
        size, limit = self._view.last_seq, 50 + self._request.k
        self._dense.embed_queries()
        nearest = [] if self._whole else self._dense.nearest(self._reach.shelves, limit)
        words = keywords.hashed(self._view.id, self._question.terms)
        with self._view.connected() as sql:
            # At random, since a regular stride can fall on one speaker's turns alone.
            sample = np.random.default_rng(0).choice(size, min(size, SAMPLE), replace=False) + 1
            admitted = leads.admitted(sql, self._reach, SAMPLE) if self._reach.filtered else []
            self._field.add_sample(sql, sample.tolist() + admitted)
            postings = leads.postings(sql, self._view.partition, self._reach, words)
            seqs = leads.strongest(postings, size, limit) + self._survey.unindexed
            if nearest is None:
                seqs += leads.admitted(sql, self._reach, MAX_WITHOUT_QDRANT)
            self._field.add(sql, seqs, list(chain(*nearest or ())))
        rarities = [ranking.rarity(max(len(each), 1), size) for each in postings]
        self._asked = {word: rarity / sum(rarities) for word, rarity in zip(words, rarities, strict=True)}

    def _topic(self) -> Topic | None:
        self._field.embed_unindexed()
        items = self._field.items(self._asked)
        self._ranked = len(items)
        total = len(items) if self._whole else self._view.last_seq
        return Topic(items, self._field.ties(), self._frequencies, total) if items else None

    def _follow(self, topic: Topic) -> None:
        """Take in what the candidates lead to."""
        found = [each.seq for each in topic.candidates()[: self._request.k]]
        seeds = [] if self._whole else [seq for seq in found if seq not in self._followed][:SEEDS_A_ROUND]
        self._followed.update(seeds)
        vectors = [np.frombuffer(each, np.int8) for seq in seeds if (each := self._field.vector(seq))]
        nearest = (
            self._dense.nearest_to(np.array(vectors), self._reach.shelves, LEADS_A_SEED) if vectors else None
        )
        words = [term for term in topic.rare_terms(seeds) if term not in self._frequencies][:TERMS_A_ROUND]
        with self._view.connected() as sql:
            postings = leads.postings(sql, self._view.partition, self._reach, words) if words else []
            holders = [seq for each in postings if len(each) <= MOST_HOLDERS for seq in each]
            self._field.add(sql, holders, list(chain(*nearest or ())))
            self._field.add_surroundings(sql, found)
        for word, seqs in zip(words, postings, strict=True):
            self._frequencies[word] = self._field.count(seqs) if len(seqs) <= MOST_HOLDERS else len(seqs)

    def _read(self, candidates: Sequence[Candidate]) -> list[Hit]:
        """This last query decides what is returned, whatever was retracted meanwhile."""
        seqs = "ANY((SELECT %(seqs)s::bigint[])::bigint[])"
        with self._view.connected() as sql:
            found = read.select(
                sql,
                f"m.seq = {seqs} AND c.seq = {seqs} AND {self._reach.condition}",
                seqs=[each.seq for each in candidates],
                **self._reach.params,
            )
        hashed = partial(keywords.hashed, self._view.id)
        return [
            Hit(
                **vars(memory),
                score=float(-np.expm1(-each.strength / _STRONG)),
                parts=each.parts,
                scope=self._view.name,
                reason=wording.reason(each, memory.text, hashed),
            )
            for each in candidates
            if (memory := found.get(each.seq))
        ]
