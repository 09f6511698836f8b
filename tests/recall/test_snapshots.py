"""Recall from a snapshot gives what recall through the indexes gives, whatever has changed since it was taken."""

import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from ebbtide.core.recall import scope_search
from ebbtide.core.recall.snapshots import loading, reading
from ebbtide.stores.expiring import ExpiringCache
from tests.support.installation import WAIT_S, eventually

THINGS = [
    "kiln",
    "ferry",
    "violin",
    "allotment",
    "passport",
    "boiler",
    "telescope",
    "canoe",
    "piano",
    "beehive",
]
DEEDS = ["repaired", "sold", "borrowed", "painted", "lost", "insured", "measured", "photographed", "moved"]
PLACES = ["Leeds", "Ghent", "Turin", "Porto", "Oslo", "Malta", "Bergen", "Lyon"]
QUESTIONS = [
    "Where do I live?",
    "Where did I live before?",
    "What did Mira do with the {thing}?",
    "When was the {thing} in {place}, and who sold the canoe?",
    "What happened in March 2024?",
    "{thing}",
    "zebra crossing",
]


class Pair:
    """One scope through a client that keeps snapshots, and through one that does not."""

    def __init__(self, shared):
        self.chance, self.ahead = random.Random(5), timedelta(0)
        self.writer = shared.scope()
        self.quick, self.plain = (
            shared.new_client(recall_cache_mb=megabytes, clock=lambda: self.now).scope(self.writer._ref)
            for megabytes in (10, 0)
        )
        self.unsaid = [
            f"I {deed} the {thing} in {place}" for deed in DEEDS for thing in THINGS for place in PLACES
        ]
        self.chance.shuffle(self.unsaid)

    @property
    def snapshot(self):
        return self.quick._session._rt.snapshots.get(self.writer._ref)

    def talk(self, turns, session):
        at = datetime(2024, 3, self.chance.randint(1, 28), tzinfo=UTC)
        return self.writer.remember_many(
            {"text": self.unsaid.pop(), "kind": "episodic", "session": session, "speaker": speaker, "at": at}
            for speaker in self.chance.choices(["Mira", "Tomas"], k=turns)
        )

    def compare(self):
        self.writer.settle(WAIT_S)
        self.now = datetime.now(UTC) + self.ahead
        for question in QUESTIONS:
            query = question.format(thing=self.chance.choice(THINGS), place=self.chance.choice(PLACES))
            quick, plain = self.quick.recall(query, k=8), self.plain.recall(query, k=8)
            assert (quick, quick.constraints, quick.ranked) == (plain, plain.constraints, plain.ranked), query


@pytest.fixture
def reads(monkeypatch):
    """The seqs of each read for a snapshot, or None for a whole scope."""
    seen, read = [], reading.read
    monkeypatch.setattr(reading, "read", lambda *asked: seen.append(asked[-1]) or read(*asked))
    return seen


@pytest.mark.parametrize("whole_up_to", [loading.WHOLE_UP_TO, 0], ids=["whole scope", "hot tier"])
def test_both_ways_agree_after_each_kind_of_change(shared, monkeypatch, reads, whole_up_to):
    monkeypatch.setattr(loading, "WHOLE_UP_TO", whole_up_to)
    pair = Pair(shared)
    memory = pair.writer
    turns = [turn for session in "abcd" for turn in pair.talk(scope_search.SMALL_SCOPE // 3, session)]
    memory.remember("Never sell the violin", kind="constraint")
    pair.compare()

    def move(city, **options):
        turn = memory.remember(f"We have settled in {city} now", kind="episodic", session="a")
        return memory.remember(f"I live in {city}", key="home", sources=[turn], **options)

    move("Leeds")
    pair.compare()
    ghent = move("Ghent", ttl=timedelta(days=2))
    pair.compare()
    assert any(hit.outdated for hit in pair.quick.recall("settled in Leeds"))
    held = memory.retract([ghent, *turns[:10]], undo_window=timedelta(hours=1))
    eventually(lambda: held.state == "waiting")
    pair.compare()
    held.undo()
    pair.compare()
    pair.ahead = timedelta(days=3)
    pair.compare()
    move("Turin")
    for turn in turns[10:20]:
        memory.feedback(turn, "helped")
    memory.forget(turns[25])
    pair.compare()
    memory.retract(turns[30:40]).wait(WAIT_S)
    pair.talk(2, "b")
    pair.compare()
    assert reads.count(None) == 1

    memory.set_policy(hot_cap=40)
    memory.maintain()
    pair.compare()
    pair.talk(70, "e")  # More changes than a scope's row lists.
    pair.compare()
    assert reads.count(None) > 1


@pytest.mark.parametrize("nearer", [0, 28], ids=["among the leads", "across their limit"])
def test_both_ways_take_the_same_of_equally_near_turns(shared, nearer):
    pair = Pair(shared)
    for session in map(str, range(25)):
        pair.talk(1, session)
        pair.writer.remember("A zebra was crossing the old square", kind="episodic", session=session)
        pair.talk(1, session)
    pair.writer.remember_many({"text": f"zebra crossing {n}", "kind": "episodic"} for n in range(nearer))
    pair.compare()


def test_a_recall_reads_just_what_changed_and_an_erased_vector_leaves_the_process(shared, reads):
    pair = Pair(shared)
    first, *_ = pair.talk(5, "a")
    pair.compare()
    vector = pair.snapshot.arrays.vectors[0].tobytes()
    assert reads == [None] and any(vector)

    pair.writer.retract(first).wait(WAIT_S)
    pair.compare()
    assert reads == [None, {1}]
    assert vector not in pair.snapshot.arrays.vectors.tobytes()

    pair.writer.retract_all().wait(WAIT_S)
    assert pair.quick.recall("kiln") == []
    assert pair.snapshot is None


def test_a_hidden_scope_shows_nothing_from_its_snapshot_until_the_undo(shared):
    pair = Pair(shared)
    pair.talk(3, "a")
    pair.compare()
    held = pair.writer.retract_all(undo_window=timedelta(hours=1))
    assert pair.quick.recall("kiln").ranked == 0
    held.undo()
    assert len(pair.quick.recall("kiln")) == 3


def test_a_database_that_has_gone_back_is_read_anew(shared, reads):
    pair = Pair(shared)
    pair.talk(3, "a")
    pair.compare()
    shared.rows("UPDATE scope SET changes = 0, changed = '{}' WHERE id = %(id)s", id=pair.writer.id)
    pair.compare()
    assert reads == [None, None]


def test_a_scope_with_too_many_hot_memories_is_searched_through_the_indexes(shared, monkeypatch, reads):
    monkeypatch.setattr(loading, "MAX_ROWS", 4)
    pair = Pair(shared)
    pair.talk(4, "a")
    pair.compare()
    pair.talk(1, "a")
    pair.compare()
    assert reads == [None]
    assert loading.last_seen(pair.quick._session._rt, pair.writer._ref) is None


def test_a_message_that_is_observed_and_then_asked_about_is_embedded_once(install, monkeypatch):
    installation = install()
    memory, rt = installation.scope(), installation.client._session._rt
    memory.remember("My tortoise is twelve")
    memory.recall("pets")
    embedder, texts = rt.embedder(rt.last_space), []
    embed = embedder.embed
    monkeypatch.setattr(embedder, "embed", lambda some: texts.extend(some) or embed(some))

    memory.observe([{"role": "user", "content": "how old is that reptile"}])
    hits = memory.recall("how old is that reptile")

    assert texts == ["how old is that reptile"]
    plain = installation.new_client(recall_cache_mb=0).scope(memory._ref).recall("how old is that reptile")
    assert [(hit.id, hit.parts) for hit in hits] == [(hit.id, hit.parts) for hit in plain]


def test_the_cache_keeps_to_its_bytes_and_empties_itself():
    cache = ExpiringCache(100, lifetime_s=60)
    for key in "abc":
        cache.put(key, SimpleNamespace(nbytes=40))
    assert [cache.get(key) is not None for key in "abc"] == [False, True, True]
    cache.close()

    released = []
    cache = ExpiringCache(100, lifetime_s=0.05)
    cache.put("a", type("Entry", (), {"nbytes": 1, "__del__": lambda _: released.append("a")})())
    eventually(lambda: released == ["a"])
