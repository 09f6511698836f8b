"""Random lineage graphs and overlapping retractions, against the reference model.

The machine takes the worker's place, so that it can interleave sagas page by page.
"""

import random
from itertools import count
from uuid import UUID

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import ebbtide
from ebbtide.core.index import outbox
from ebbtide.core.retraction import erasing, progress, receipts, regeneration
from tests.retraction.reference import Node, Reference

PAGE = 3
place = st.integers(0, 99)
writes = st.tuples(
    st.lists(place, max_size=3), st.sampled_from(["plain", "regenerable", "regenerable", "cache"])
)
numbers = count()


def pick(items, places):
    return list(dict.fromkeys(items[each % len(items)] for each in places)) if items else []


class Machine(RuleBasedStateMachine):
    def __init__(self, site):
        super().__init__()
        self.site, self.rt, self.memory, self.model = site, site.rt, site.scope(), Reference()
        self.open, self.cursors, self.committed, self.cache_keys = [], {}, [], {}

    @initialize(seed=st.integers())
    def grow_a_graph(self, seed):
        """Left to itself, Hypothesis draws graphs too sparse to have conclusions of mixed conclusions."""
        rng = random.Random(seed)
        for size in range(12):
            sources = (
                [] if size < 3 else rng.sample(range(max(0, size - 4), size), rng.choice((1, 1, 2, 2, 3)))
            )
            self.write(
                (sources, rng.choice(("plain", "plain", "plain", "regenerable", "regenerable", "cache")))
            )
        self.retract([rng.randrange(6)], rng.choice(("privacy", "incorrect")), at_once=False)

    @rule(write=writes)
    def write(self, write):
        sources, sort, text = pick(list(self.model.nodes), write[0]), write[1], f"Note {next(numbers)}"
        try:
            if sort == "cache":
                made = self.memory.cache.set(text, text, sources=sources)
                self.cache_keys[made.id] = text
            else:
                strategy = "again" if sort == "regenerable" else None
                made = self.memory.remember(text, sources=sources, strategy=strategy)
        except ebbtide.Refused:
            assert not set(sources) <= self.model.readable()
        else:
            assert set(sources) <= self.model.readable()
            self.model.nodes[made.id] = Node(sources, sort == "cache", sort == "regenerable")

    @rule(
        places=st.lists(place, min_size=1, max_size=2),
        reason=st.sampled_from(["privacy", "incorrect"]),
        at_once=st.booleans(),
    )
    def retract(self, places, reason, at_once):
        targets = pick(list(self.model.nodes), places)
        handle, saga = self.memory.retract(targets, reason=reason), self.model.retract(targets, reason)
        assert handle.plan.descendants == [
            each for each in saga.unsorted if each not in targets and each not in self.model.erased
        ]
        self.open.append((handle, saga))
        while at_once and saga.unsorted:
            self.erase_a_page(len(self.open) - 1)

    @precondition(lambda self: len(self.model.sagas) == 2)
    @rule()
    def retract_all(self):
        self.open.append((self.memory.retract_all(), self.model.retract(list(self.model.nodes), "privacy")))

    @precondition(lambda self: self.open)
    @rule(which=place)
    def undo(self, which):
        handle, saga = self.open[which % len(self.open)]
        if saga.committed:
            with pytest.raises(ebbtide.TooLate):
                handle.undo()
        else:
            handle.undo()
            self.model.undo(saga)
            self.open.remove((handle, saga))

    @precondition(lambda self: self.open)
    @rule(which=place)
    def erase_a_page(self, which):
        handle, saga = self.open[which % len(self.open)]
        row = progress.load(self.rt, UUID(handle.id))
        if not saga.committed:
            if row.cutoff is not None:
                progress.list_holds(self.rt, row, 0)
            progress.commit(self.rt, row.id)
            saga.committed = True
            self.committed.append((handle, saga))
        page = progress.page(self.rt, row.id, self.cursors.get(row.id, 0))[:PAGE]
        for _ in range(2):  # as after a crash
            erasing.erase_page(self.rt, row, page)
        self.cursors[row.id] = page[-1].seq
        for _ in page:
            self.model.sort_next(saga)
        if not saga.unsorted:
            self.open.remove((handle, saga))

    @precondition(lambda self: self.model.to_regenerate)
    @rule()
    def regenerate(self):
        for row in self.queued():
            name, known = str(row.memory_id), set(self.model.nodes)
            sources = self.model.sources_to_regenerate_from(name)
            done = outbox.attempt(self.rt, outbox.Entry(*row), regeneration.regenerate)
            made = [each for each in self.memory.list() if each.id not in known]
            assert done == (sources is not None)
            assert [each.sources for each in made] == ([sources] if sources else [])
            self.model.nodes.update({each.id: Node(sources, regenerable=True) for each in made})
            if sources is not None:
                self.model.to_regenerate.remove(name)

    def queued(self):
        return self.site.rows(
            """SELECT id, scope_id, memory_id, task FROM outbox
               WHERE scope_id = %(id)s::uuid AND task = 'regenerate' ORDER BY id""",
            id=self.memory.id,
        )

    @invariant()
    def agrees_with_the_model(self):
        cached = {each for each, key in self.cache_keys.items() if self.memory.cache.get(key)}
        assert {each.id for each in self.memory.list()} | cached == self.model.readable()
        stored = self.site.rows(
            "SELECT m.id FROM memory m JOIN content USING (scope_id, seq) WHERE scope_id = %(id)s::uuid",
            id=self.memory.id,
        )
        assert {str(row.id) for row in stored} == self.model.nodes.keys() - self.model.erased
        assert {str(row.memory_id) for row in self.queued()} == self.model.to_regenerate

    def teardown(self):
        while self.open:
            self.erase_a_page(0)
        self.regenerate()
        self.agrees_with_the_model()
        for handle, saga in self.committed:
            receipts.issue(self.rt, progress.load(self.rt, UUID(handle.id)))
            assert (handle.receipt.erased, handle.receipt.kept) == (saga.erased, saga.kept)


def test_retraction_agrees_with_the_reference_model(install, monkeypatch):
    site = install()
    site.rt.extensions = ebbtide.Extensions(strategies={"again": lambda _: f"Note {next(numbers)}"})
    for call in ("wake_writes", "start_retraction"):
        monkeypatch.setattr(site.client._session.dispatcher, call, lambda *_, **__: None)

    run_state_machine_as_test(
        lambda: Machine(site), settings=settings(max_examples=20, stateful_step_count=15)
    )
