"""Candidates for a topic."""

from uuid import uuid4

import pytest

from ebbtide import InvalidInput
from ebbtide.core.recall import dense
from ebbtide.core.recall.widening import growth

FILLER = [
    "How long should I boil an egg?",
    "The bus was late again this morning",
    "Which paint works on a radiator?",
    "My tomatoes have split after the rain",
    "Recommend a podcast about the Romans",
    "The printer at work jams on thick paper",
    "What size of tyre fits a folding bike?",
    "We won the pub quiz by one point",
    "How do I get candle wax out of a rug?",
    "The football is on at eight tonight",
    "Is basalt harder than granite?",
    "My laptop fan is very loud",
]
TOPIC = [
    ("user", "I filed for divorce today. My lawyer is Ms Okonjo"),
    ("assistant", "I'm sorry. How are you holding up?"),
    ("user", "Badly"),
]


def test_a_topic_grows_through_turns_names_and_lineage_in_every_state(client, monkeypatch):
    name = f"widening:{uuid4()}"
    memory = client.scope(name)
    memory.set_policy(detect_changes=False)
    filler = memory.observe([{"role": "user", "content": text} for text in FILLER], session="chores")
    said = memory.observe([{"role": role, "content": text} for role, text in TOPIC], session="news")
    memory.settle()  # So that the seqs, from which the sample is drawn, are the same each time.
    named = memory.remember("Okonjo wants the retainer by Friday")
    forgotten = memory.remember("The custody hearing with my ex-husband is in May", metadata={"case": 7})
    derived = memory.remember("Keep Tuesdays free", sources=[said[0].id])
    held = memory.remember("The divorce papers are in the blue folder")
    other = client.scope(f"{name}:other", include=[name])
    elsewhere = other.remember("My divorce is final")
    memory.settle()
    memory.forget(forgotten)
    memory.settle()
    memory.retract(held, undo_window=3600)

    for sample in (growth.SAMPLE, 10):
        monkeypatch.setattr(growth, "SAMPLE", sample)
        hits = memory.find("my divorce", widen=True)
        reasons = {hit.id: hit.reason for hit in hits}

        wanted = {each.id for each in (*said, named, forgotten, derived)}
        assert wanted <= set(reasons) <= wanted | {each.id for each in filler}
        assert len(hits) <= len(wanted) + 2
        assert reasons[said[0].id] == "matches the topic"
        assert reasons[said[2].id] == "was said next to another candidate"
        assert reasons[named.id] == 'shares "Okonjo" with another candidate'
        assert reasons[derived.id] == "is a source, derivative or version of another candidate"
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        assert len(memory.find("my divorce", widen=True, k=2)) == 2
        assert [hit.id for hit in memory.find("custody", widen=True, where={"case": 7})] == [forgotten.id]
        assert memory.find("my divorce", widen=True, where={"case": 8}) == []
        assert memory.find("Kubernetes ingress certificates", widen=True) == []
    both = {hit.id: hit.scope for hit in other.find("my divorce", widen=True)}
    assert (both[elsewhere.id], both[named.id]) == (f"{name}:other", name)
    assert memory.find("my divorce")[0].reason is None


def test_a_long_turn_and_its_passages_are_one_candidate(memory):
    assert memory.find("bankruptcy", widen=True) == []
    long = " ".join(FILLER * 4) + " Also, I am going bankrupt and cannot pay my debts."
    [turn] = memory.observe([{"role": "user", "content": long}])
    memory.settle()

    assert len(memory.find("going bankrupt")) > 1
    assert [hit.id for hit in memory.find("going bankrupt", widen=True)] == [turn.id]
    with pytest.raises(InvalidInput, match="at most 1000"):
        memory.find("going bankrupt", widen=True, k=1001)


def test_without_the_embedder_a_topic_grows_from_its_words(memory, monkeypatch):
    memory.set_policy(detect_changes=False)
    memory.observe([{"role": "user", "content": text} for text in FILLER], session="chores")
    said = memory.observe([{"role": role, "content": text} for role, text in TOPIC], session="news")
    memory.settle()
    monkeypatch.setattr(dense.Queries, "embed", lambda queries: setattr(queries, "failure", "away"))

    hits = memory.find("my divorce lawyer's fees", widen=True)

    assert {hit.id for hit in hits} == {each.id for each in said}
    assert hits.unavailable == ["away"]


def test_texts_that_are_only_like_each_other_do_not_outrank_the_match(memory):
    memory.remember_many({"text": f"note {number}", "kind": "task"} for number in range(30))
    cat = memory.remember("The cat is called Miso", kind="task")
    memory.settle()

    assert memory.find("cat", widen=True)[0].id == cat.id
