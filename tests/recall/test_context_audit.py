import json
from datetime import UTC, datetime, timedelta

import pytest

import ebbtide
from tests.support.command import Command


@pytest.fixture
def memory(memory):
    memory.set_policy(detect_changes=False)
    return memory


def verdicts(memory, query, k=10):
    memory.settle()
    return {
        slot.hit.id: [(flag.problem, flag.reason) for flag in slot.flags]
        for slot in memory.audit_context(query, k=k)
    }


def test_a_slot_is_stale_when_its_source_changed_it_is_contested_or_its_review_is_due(memory):
    source = memory.remember("Works at Fenwick", key="employer")
    commute = memory.remember("Cycles to work along the canal", sources=[source])
    current = memory.remember("Works at Oriel", key="employer")
    long_ago = datetime.now(UTC) - timedelta(days=400)
    liking = memory.remember("Likes to work alone", kind="preference", at=long_ago)
    doubted = memory.remember("Works four days a week", key="days")
    rumour = memory.remember("Works five days a week", key="days", confidence=0.2)
    found = verdicts(memory, "Who do they work for, Oriel?")
    assert found[current.id] == []
    assert ("stale", "source-changed") in found[commute.id]
    assert ("stale", "review-due") in found[liking.id]
    assert ("stale", "contested") in found[doubted.id]
    assert ("weak", "low-confidence") in found[rumour.id]
    assert "stale" not in dict(found[rumour.id])


def test_the_lower_of_two_wordings_is_a_duplicate_and_an_opposite_is_not(memory):
    one, other, opposite = memory.remember_many(
        {"text": text}
        for text in ("I take my coffee black", "I drink my coffee black", "I never take my coffee black")
    )
    found = verdicts(memory, "How do I take my coffee?")
    upper, lower = (each for each in found if each in (one.id, other.id))
    assert (found[upper], found[lower], found[opposite.id]) == ([], [("duplicate", "same-meaning")], [])


def test_the_command_marks_weak_slots_and_counts_as_no_use(shared, memory):
    answer, filler = memory.remember_many(
        {"text": text} for text in ("The cat is called [bold]Biscuit\x1b[2J", "Invoices are due monthly")
    )
    assert verdicts(memory, "What is the cat called?") == {answer.id: [], filler.id: [("weak", "poor-match")]}
    command = ["audit-context", "What is the cat called?", "--scope-id", memory.id]
    printed = [Command(shared)(*command, *options) for options in ([], ["--json"])]
    assert "1 of 2 slots sound: 0 stale, 0 duplicate, 1 weak." in printed[0]
    assert r"[bold]Biscuit\x1b[2J" in printed[0]
    assert [slot["hit"]["id"] for slot in json.loads(printed[1])] == [answer.id, filler.id]
    assert memory.why(answer).recalls == 0


def test_an_empty_scope_has_no_slots_and_too_many_are_refused(client):
    assert client.scope("never written to").audit_context("anything") == []
    with pytest.raises(ebbtide.InvalidInput, match="at most 100"):
        client.scope("never written to").audit_context("anything", k=101)
