"""Who gets a slot, and in what order."""

from datetime import UTC, datetime, timedelta

import pytest

from ebbtide.core import scopes
from ebbtide.core.memories import states, versions
from ebbtide.domain.checks import as_id

pytestmark = pytest.mark.usefixtures("either_way")

THEN = datetime(2024, 3, 5, tzinfo=UTC)


@pytest.fixture
def change(shared, memory):
    """Puts a memory of the scope in a state that only time or the night would give it."""

    def apply(written, **columns):
        memory.settle()
        with scopes.locked(shared.rt, memory._ref) as tx:
            states.change(tx, [as_id(written)], "demoted", "test", **columns)
        memory.settle()

    return apply


def texts(hits):
    return [hit.text for hit in hits]


def test_a_hundred_repeats_take_one_slot_and_leave_the_rest(memory):
    others = ["Olive is a calm colour", "The shed is painted lime"]
    memory.remember_many([{"text": text, "kind": "episodic"} for text in others + ["I like green"] * 100])
    memory.settle()
    found = texts(memory.recall("do I like green?", k=3))
    assert found[0] == "I like green"
    assert sorted(found[1:]) == others


def test_the_same_words_take_one_slot_unless_they_are_episodes_of_different_days(memory):
    days = [{"text": "Had a coffee", "kind": "episodic", "at": THEN + timedelta(days=day)} for day in (0, 1)]
    memory.remember_many([*days, *[{"text": "Buy coffee", "kind": "working"}] * 30])
    memory.settle()
    assert texts(memory.recall("buy coffee", k=3)) == ["Buy coffee", "Had a coffee", "Had a coffee"]


def test_a_summary_gives_way_to_its_source_and_stands_in_once_that_is_demoted(memory, change):
    source = memory.remember("We sailed to Skye", kind="episodic")
    summary = memory.remember(
        "In May we sailed to Skye", kind="episodic", sources=[source], strategy="digest@1"
    )
    memory.settle()
    assert [hit.id for hit in memory.recall("where did we sail in May?")] == [source.id]
    change(source, tier="warm")
    assert [hit.id for hit in memory.recall("where did we sail in May?")] == [summary.id]


def test_what_misled_ranks_below_a_weaker_alternative(memory, change):
    wrong = memory.remember("To restart the server, run reboot-42", kind="episodic")
    memory.remember("Use systemctl for restarting services", kind="episodic")
    query = "restart the server with reboot-42"
    assert memory.recall(query)[0].id == wrong.id
    change(wrong, status="suppressed")
    hits = memory.recall(query)
    assert hits[1].id == wrong.id
    assert "has misled before" in hits.as_prompt()


def test_the_newer_of_two_contested_claims_comes_first(shared, memory):
    old = memory.remember("I work at Fenwick", kind="episodic", at=THEN)
    new = memory.remember("Started with Oriel", kind="episodic")
    memory.settle()
    assert memory.recall("where do I work?")[0].id == old.id
    with scopes.locked(shared.rt, memory._ref) as tx:
        versions.contest(tx, as_id(old), as_id(new), "unsure")
    hits = memory.recall("where do I work?")
    assert [hit.id for hit in hits] == [new.id, old.id]
    assert hits.as_prompt().count("contested") == 2
    assert memory.recall("where do I work?", k=1)[0].id == new.id


def test_warm_is_searched_when_hot_has_no_answer_and_cold_only_on_request(memory, change):
    facts = [
        "My tortoise is twelve",
        "My passport is in the safe",
        "My bicycle is red",
        "My bicycle was blue",
    ]
    warm, cold, hot, rival = memory.remember_many([{"text": text, "kind": "episodic"} for text in facts])
    change(warm, tier="warm")
    change(rival, tier="warm")
    change(cold, tier="cold")
    assert memory.recall("how old is my tortoise?")[0].id == warm.id
    assert texts(memory.recall("how old is my tortoise?", depth="hot")) == [hot.text]
    assert texts(memory.recall("what colour is my bicycle?")) == [hot.text]
    assert rival.text in texts(memory.recall("what colour is my bicycle?", depth="warm"))
    assert cold.text not in texts(memory.recall("where is my passport?"))
    assert memory.recall("where is my passport?", depth="cold")[0].id == cold.id


def test_an_identifier_that_hot_lacks_is_sought_in_warm(memory, change):
    old = memory.remember("Order 55102 has shipped", kind="episodic")
    memory.remember("Order 55103 has shipped", kind="episodic")
    change(old, tier="warm")
    assert memory.recall("has order 55102 shipped?")[0].id == old.id


def test_a_demoted_turn_lends_its_match_but_a_retracted_one_does_not(memory, change):
    asked = memory.remember("What did you call the puppy?", kind="episodic", session="one")
    answer = memory.remember("Biscuit", kind="episodic", session="one")
    change(asked, tier="warm")
    (lent,) = memory.recall("what is the puppy called?", depth="hot")
    memory.retract(asked.id, undo_window=timedelta(hours=1))
    (alone,) = memory.recall("what is the puppy called?", depth="hot")
    assert lent.id == alone.id == answer.id
    assert lent.parts["context"] > alone.parts["context"] + 0.3
