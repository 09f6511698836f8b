import asyncio
import socket
from datetime import timedelta
from uuid import UUID

import pytest

import ebbtide
from ebbtide.client import session
from ebbtide.core.nightly import agenda
from tests.nightly.support import REMARKS, due_at, facts, night, say

TABLES = ("memory", "content", "keyword", "event", "proposal", "outbox", "residue", "wanted")


def snapshot(installation, memory):
    return [
        installation.rows(
            f"SELECT t::text FROM {table} t WHERE {column} = %(id)s ORDER BY 1", id=UUID(memory.id)
        )
        for table, column in [("scope", "id"), *((each, "scope_id") for each in TABLES)]
    ]


def test_a_dry_run_predicts_the_real_run_and_neither_it_nor_a_second_run_changes_anything(
    shared, memory, clock
):
    memory.forget(memory.remember("Forgotten a month ago"))
    memory.remember("Scratch", kind="working")
    memory.remember("Prefers tea", kind="preference")
    memory.remember_many([{"text": "Likes green"}, {"text": "The user likes green"}])
    facts(memory, 5)
    clock.advance(days=200)
    say(memory, REMARKS)
    memory.settle()
    memory.set_policy(hot_cap=5, warm_cap=3)
    before, ledger = snapshot(shared, memory), shared.rt.ledger.head()

    predicted = memory.maintain(dry_run=True)

    assert (snapshot(shared, memory), shared.rt.ledger.head()) == (before, ledger)
    real = memory.maintain()
    assert set(real.reasons) == {"summarized", "grouped", "demoted", "deleted", "pruned", "proposed"}
    assert (predicted.dry_run, real.dry_run, predicted.reasons) == (True, False, real.reasons)
    [summary_id] = [each.memory_id for each in real.changes if each.action == "summarized"]
    assert {(each.memory_id or summary_id, each.action, each.reason) for each in predicted.changes} == {
        (each.memory_id, each.action, each.reason) for each in real.changes
    }
    assert {"summarize", "demote", "soft-delete", "prune"} <= {row.activity for row in memory.audit()}
    after = snapshot(shared, memory)
    assert not memory.maintain().changed
    assert snapshot(shared, memory) == after


@pytest.mark.parametrize(
    "change",
    [
        lambda memory, fact: say(memory, REMARKS),
        lambda memory, fact: memory.set_policy(hot_cap=1),
        lambda memory, fact: memory.forget(fact),
    ],
)
def test_a_change_made_during_the_night_keeps_the_scope_due(shared, memory, clock, change):
    memory.set_policy(recovery_window="0s")
    fact, _ = facts(memory, 2)
    night(memory)
    assert due_at(shared, memory) is None

    change(memory, fact)
    agenda.schedule_next(shared.rt, UUID(memory.id), clock.now)

    assert due_at(shared, memory) <= clock.now


def test_a_scope_that_was_never_written_to_has_nothing_to_maintain_or_review(shared):
    memory = shared.scope()

    assert not memory.maintain().changed
    assert not memory.maintain(dry_run=True).changed
    assert (memory.review().growth.live, memory.id) == (0, None)


def test_maintain_says_which_service_is_down(install, monkeypatch):
    monkeypatch.setattr(session, "_OUTAGE_PATIENCE_S", 0)
    installation = install()
    installation.client.scope("ann").set_policy(hot_cap=5)

    with pytest.raises(ebbtide.Unavailable, match="The worker is not answering"):
        installation.client.scope("ann").maintain()
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        client = installation.new_client(temporal_url=f"127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(ebbtide.Unavailable, match="Temporal is not answering"):
            client.maintain()


def test_the_async_client_maintains_and_reviews(shared):
    async def run():
        async with ebbtide.AsyncClient(**shared.options) as client:
            memory = client.scope(shared.scope()._ref)
            await memory.remember_many([{"text": text, "kind": "episodic"} for text in REMARKS])
            return await memory.maintain(dry_run=True), await memory.review()

    report, review = asyncio.run(run())

    assert (report.counts["summarized"], review.census["hot"]) == (1, {"episodic": len(REMARKS)})


def test_the_review_finds_the_unsupported_and_the_dormant_and_projects_growth(memory, clock):
    vital = memory.remember("Allergic to penicillin", importance=0.95)
    memory.remember("Owns a kettle")
    clock.advance(days=100)
    first, second = say(memory, REMARKS[:2])
    guess = memory.remember("Would enjoy freelancing", sources=[first])
    memory.remember("Would enjoy freelancing abroad", sources=[first, second])
    memory.feedback(memory.remember("Tried freelancing once"), "confirmed")
    memory.remember("Scratch", kind="working", ttl=timedelta(seconds=1))
    clock.advance(seconds=2)
    for _ in range(3):
        assert len(memory.recall("freelancing", k=3, kinds=["semantic"])) == 3

    review = memory.review()

    assert [(each.memory.id, each.recalls) for each in review.unsupported] == [(guess.id, 3)]
    assert [(each.memory.id, each.freshness) for each in review.dormant] == [(vital.id, 1)]
    assert review.census == {"hot": {"episodic": 2, "semantic": 5}, "warm": {}, "cold": {}}
    assert (review.growth.written_per_day, review.growth.projected_in_a_year) == (
        0.2,
        round(7 + 365 * 5 / 30),
    )
