import asyncio
from datetime import UTC, datetime, timedelta

import pytest

import ebbtide
from tests.support.installation import WAIT_S

KEPT = ("kind", "key", "pinned", "metadata", "importance", "confidence", "endorsed", "session", "sources")


def test_a_new_text_is_a_new_version_that_keeps_the_rest(memory):
    seen = memory.remember("Ordered a pot of tea", kind="episodic")
    old = memory.remember(
        "Likes tea",
        kind="preference",
        key="drink",
        pinned=True,
        metadata={"from": "onboarding"},
        importance=0.8,
        confidence=0.4,
        session="monday",
        sources=[seen],
        ttl=timedelta(days=9),
    )

    new = memory.update(old, text="Likes green tea")

    assert [getattr(new, name) for name in KEPT] == [getattr(old, name) for name in KEPT]
    assert (new.text, new.expires_at, new.stale) == ("Likes green tea", old.expires_at, False)
    assert [(each.id, each.status) for each in memory.history(new)] == [
        (old.id, "closed"),
        (new.id, "active"),
    ]
    assert (memory.get(key="drink"), memory.proposals()) == (new, [])


def test_other_changes_go_to_the_new_version_and_the_same_text_makes_none(memory):
    old = memory.remember("Likes tea", metadata={"n": 1})
    assert memory.update(old, text=old.text) == old

    new = memory.update(old, text="Likes green tea", pinned=True, metadata={})

    assert [(each.pinned, each.metadata) for each in memory.history(new)] == [(False, {"n": 1}), (True, {})]


def test_a_reworded_event_keeps_its_day(memory):
    old = memory.remember("Ran 5k", kind="episodic", at=datetime(2025, 3, 1, tzinfo=UTC))

    new = memory.update(old, text="Ran 6k")

    assert (new.valid_from, new.status) == (old.valid_from, "active")


def test_a_closed_version_or_an_empty_text_is_refused(memory):
    old = memory.remember("Likes tea")
    new = memory.update(old, text="Likes green tea")

    with pytest.raises(ebbtide.Refused, match="is closed"):
        memory.update(old, text="Likes black tea")
    with pytest.raises(ebbtide.InvalidInput, match="text"):
        memory.update(new, text=" ")
    assert list(memory.list(status="active")) == [new]


def test_a_constraint_is_reworded_on_approval_and_its_proposal_is_erased_with_the_new_text(shared, memory):
    rule = memory.remember("Never spend over 50 euros", kind="constraint", key="budget")
    waiting = memory.update(rule, text="Never spend over 80 euros")
    assert (waiting.id, waiting.awaiting_approval, len(list(memory.list()))) == (rule.id, True, 1)

    memory.approve(memory.proposals()[0])

    [new] = memory.recall("lunch").constraints
    assert (new.text, new.key, memory.proposals()) == ("Never spend over 80 euros", "budget", [])
    retraction = memory.retract(new)
    assert memory.proposals(state="approved") == []
    memory.approve(memory.proposals()[0])
    retraction.wait(WAIT_S)
    assert shared.rows("SELECT FROM proposal_note WHERE change ->> 'text' = %(text)s", text=new.text) == []


@pytest.mark.parametrize(("reason", "kept"), [("privacy", False), ("incorrect", True)])
def test_retracting_a_wording_takes_the_later_ones_unless_it_was_incorrect(memory, reason, kept):
    first = memory.remember("Locker 12", metadata={"code": "4471"})
    second = memory.update(first, text="Locker 21")
    third = memory.update(second, text="Uses locker 21")

    receipt = memory.retract(first, reason=reason).wait(WAIT_S)

    assert receipt.kept == [second.id, third.id] * kept
    assert [each.confidence for each in memory.list(status="active")] == [third.confidence] * kept


def test_the_async_client_rewords(shared, memory):
    old = memory.remember("Likes tea", pinned=True)

    async def reword():
        async with ebbtide.AsyncClient(**shared.options) as client:
            return await client.scope(memory._ref).update(old, text="Likes green tea")

    new = asyncio.run(reword())

    assert (new.text, new.pinned, memory.get(old).superseded_by) == ("Likes green tea", True, new.id)
