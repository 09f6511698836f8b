from datetime import timedelta
from uuid import UUID

from ebbtide.core import write_queue
from ebbtide.core.index import drift
from ebbtide.core.nightly import pressure
from tests.nightly.support import facts, night, reasons, say, summaries, tiers

TELLING = "Ann: I moved to Lisbon in March and started at the Oriel bakery"
CHATTER = "Ann: Thanks, that sounds great!"


def census(memory):
    return {tier: sum(kinds.values()) for tier, kinds in memory.review().census.items()}


def test_nothing_is_demoted_within_the_cap_however_old(memory, clock):
    memory.set_policy(hot_cap=10)
    facts(memory, 10)
    clock.advance(days=5_000)

    assert not night(memory).changed


def test_the_overflow_goes_to_warm_and_then_to_cold(memory):
    facts(memory, 12)
    memory.settle()
    memory.set_policy(hot_cap=4, warm_cap=5)

    assert night(memory).reasons == {"demoted": {"over-hot-cap": 8, "over-warm-cap": 3}}

    assert census(memory) == {"hot": 4, "warm": 5, "cold": 3}
    assert not night(memory).changed


def test_what_is_pinned_important_or_a_constraint_never_sinks(memory):
    memory.set_policy(hot_cap=1)
    safe = [
        memory.remember("ok", kind="working", pinned=True),
        memory.remember("fine", kind="episodic", importance=0.9),
        memory.remember("Never deploy on Fridays", kind="constraint", importance=0),
    ]
    other = memory.remember(TELLING, importance=0.8)

    night(memory)

    assert tiers(memory, *safe, other) == ["hot", "hot", "hot", "warm"]


def test_an_old_fact_outlasts_new_chatter_its_own_repeats_and_its_summary(memory, clock):
    long_ago = clock.now - timedelta(days=900)
    old = say(memory, [TELLING] * 3, at=long_ago)
    slight = say(memory, ["Ann: I like figs"], at=long_ago)
    chatter = say(memory, [CHATTER])
    memory.set_policy(hot_cap=2)

    night(memory)

    assert sorted(tiers(memory, *old)) == ["hot", "warm", "warm"]
    assert tiers(memory, *slight, *chatter, *summaries(memory)) == ["hot", "warm", "warm"]


def test_being_asked_to_remember_weighs_most(memory):
    [asked] = say(memory, ["Ann: Please remember this: no nuts"])
    others = [memory.remember(TELLING, importance=0.8), *say(memory, ["Do you remember that night?"])]
    memory.set_policy(hot_cap=1)

    night(memory)

    assert tiers(memory, asked, *others) == ["hot", "warm", "warm"]


def test_what_is_no_longer_true_gives_up_its_place_first_and_regains_it_when_reopened(memory):
    closed = memory.close(memory.remember(TELLING))
    slight = memory.remember("Likes figs")
    memory.set_policy(hot_cap=1)
    night(memory)
    assert tiers(memory, closed, slight) == ["warm", "hot"]

    memory.reopen(closed)
    night(memory)

    assert tiers(memory, closed, slight) == ["hot", "warm"]


def test_use_promotes_and_two_memories_in_equal_use_do_not_trade_places(memory, clock):
    pair = [memory.remember("Locker 17 is Ann's"), memory.remember("Locker 42 is Ben's")]
    memory.set_policy(hot_cap=1)
    night(memory)
    assert tiers(memory, *pair) == ["warm", "hot"]

    memory.recall("Ann's locker 17", k=1, depth="warm")
    assert night(memory).reasons == {"demoted": {"over-hot-cap": 1}, "promoted": {"used": 1}}
    for _ in range(10):
        clock.advance(days=1)
        assert len(memory.recall("locker", k=2, depth="warm", min_score=0)) == 2
        assert not night(memory).changed

    assert tiers(memory, *pair) == ["hot", "warm"]
    assert memory.get(pair[0].id).confidence == pair[0].confidence


def test_writes_relieve_pressure_once_a_tenth_over_the_cap_on_the_writers_clock(memory, clock):
    clock.advance(days=-400)
    memory.set_policy(hot_cap=20)
    facts(memory, 22, kind="working")
    memory.settle()
    assert census(memory)["warm"] == 0

    memory.remember("One too many", kind="working")
    memory.settle()

    assert census(memory) == {"hot": 20, "warm": 3, "cold": 0}
    assert reasons(memory, next(memory.list(tier="warm")), "demoted") == ["over-hot-cap"]


def test_what_an_import_demotes_before_indexing_it_is_indexed_once_on_its_new_shelf(install):
    installation = install()
    memory = installation.scope()
    memory.set_policy(hot_cap=2, detect_changes=False)
    facts(memory, 6)

    assert pressure.relieve_after_write(installation.rt, UUID(memory.id)) == 4

    assert write_queue.drain(installation.rt, [UUID(memory.id)]) == {"indexed": 6}
    assert len(memory.recall("locker", k=6, depth="hot", min_score=0)) == 2
    assert drift.repair_next_page(installation.rt) == (0, True)
