"""Tables stay in proportion to what is alive, and trimming them breaks no promise."""

from datetime import timedelta
from uuid import UUID

import pytest

import ebbtide
from ebbtide.core.nightly import trimming
from ebbtide.core.ops import audit, housekeeping
from ebbtide.core.retraction import ledger_replay
from ebbtide.models import metadata
from ebbtide.models.retention import RETENTION, Trimmed
from tests.nightly.support import due_at, facts, night
from tests.support.command import Command
from tests.support.installation import WAIT_S, eventually


def remembered(memory, item):
    try:
        return bool(memory.why(item.id))
    except ebbtide.NotFound:
        return False


def prune(memory, *items):
    memory.set_policy(recovery_window="0s")
    for each in items:
        memory.forget(each)
    night(memory)


def test_every_table_has_a_retention_rule_or_a_reason_for_none():
    assert set(RETENTION) == set(metadata.tables), "Declare it in ebbtide/models/retention.py."


def test_quiet_months_leave_only_the_rows_of_what_is_alive(install, clock):
    site = install()
    site.start_worker()
    client = site.new_client(clock=clock)
    memory, emptied = client.scope("user:1"), client.scope("user:2")
    memory.set_policy(detect_changes=False)
    alive = memory.remember("Drinks tea", pinned=True)
    forgotten, retracted = facts(memory, 2)
    derived = memory.remember("Has two lockers", sources=[forgotten, retracted])
    memory.cache.set("advice", "Use a padlock", sources=[derived])
    memory.remember("Scratch", kind="working")
    memory.recall("locker")
    client._session.flush_recalls()
    memory.retract(alive, undo_window="1h").undo()
    memory.forget(forgotten)
    memory.retract([retracted, derived]).wait(WAIT_S)
    facts(emptied, 2, detect=False)
    emptied.retract_all().wait(WAIT_S)

    for days in (1, 31, 61):
        clock.advance(days=days)
        assert client.maintain().failures == []
    eventually(lambda: not client.scrub().pending)
    housekeeping.run(site.rt, clock.now)

    trimmed = [name for name, rule in RETENTION.items() if isinstance(rule, Trimmed)]
    left = {name: count for name in trimmed if (count := len(site.rows(f"SELECT FROM {name}")))}
    assert site.rows("SELECT FROM usage WHERE memory_id <> %(id)s", id=UUID(alive.id)) == []
    left.pop("usage", None)
    assert left.pop("event") == 2  # Of the live memory: held, and released.
    assert left == dict.fromkeys(
        ("memory", "content", "keyword", "embedding", "scope_name", "nightly_run"), 1
    )
    assert audit.verify(site.rt).broken_at is None
    assert sum(each.receipt is not None for each in client.retractions()) == 2
    assert ledger_replay.catch_up(site.rt, from_start=True) == {}
    assert [each.id for each in memory.list()] == [alive.id]


def test_a_tombstone_goes_on_its_day_and_the_scope_then_rests(shared, memory, clock):
    [fact] = facts(memory, 1)
    prune(memory, fact)
    assert due_at(shared, memory) == clock.now + timedelta(days=60)

    clock.advance(days=59)
    night(memory)
    assert remembered(memory, fact)
    clock.advance(days=1)
    night(memory)

    assert (remembered(memory, fact), due_at(shared, memory)) == (False, None)


def test_a_tombstone_stays_while_a_retraction_could_pass_through_it(memory, clock, monkeypatch):
    monkeypatch.setattr(trimming, "PAGE", 2)
    [root] = facts(memory, 1)
    chain = [root]
    for number in range(5):
        chain.append(memory.remember(f"Step {number}", sources=[chain[-1]]))
    prune(memory, *chain[1:3], *chain[4:])
    clock.advance(days=61)

    night(memory)

    assert [remembered(memory, each) for each in chain] == [True] * 4 + [False] * 2
    assert memory.retract(root, dry_run=True).plan.descendants == [chain[3].id]
    prune(memory, chain[3])
    clock.advance(days=61)
    night(memory)
    assert [remembered(memory, each) for each in chain] == [True] + [False] * 5


def test_a_tombstone_stays_while_a_retraction_or_a_proposal_waits_on_it(memory, clock):
    held, source, other = facts(memory, 3)
    mixed = memory.remember("Two are taken", sources=[source, other])
    prune(memory, held)
    memory.retract(source).wait(WAIT_S)
    retraction = memory.retract(held, undo_window="1h")
    clock.advance(days=62)

    night(memory)

    assert [remembered(memory, each) for each in (held, source, mixed)] == [True] * 3
    retraction.undo()


def test_neither_a_retry_nor_an_import_brings_back_what_has_lost_its_tombstone(
    shared, memory, clock, tmp_path
):
    secret = memory.remember("The code is 4471", idempotency_key="turn-1")
    run = Command(shared, memory._ref)
    run("export", tmp_path / "export.jsonl")
    memory.retract(secret).wait(WAIT_S)
    clock.advance(days=62)
    night(memory)
    assert not remembered(memory, secret)

    with pytest.raises(ebbtide.Refused):
        memory.remember(secret.text, idempotency_key="turn-1")
    run("import", tmp_path / "export.jsonl")

    assert list(memory.list()) == []


def test_versions_that_stay_are_still_one_chain(shared, memory, clock):
    versions = []
    for city in ("Oslo", "Bergen", "Porto", "Ghent"):
        clock.advance(days=1)
        versions.append(memory.remember(f"Lives in {city}", key="city"))
    memory.remember("Has seen fjords", sources=[versions[0]])
    prune(memory, *versions[:3])
    clock.advance(days=61)

    night(memory)

    assert [remembered(memory, each) for each in versions] == [True, False, False, True]
    chain = shared.rows("SELECT superseded_by::text FROM memory WHERE id = %(id)s", id=UUID(versions[0].id))
    assert chain == [(versions[3].id,)]
