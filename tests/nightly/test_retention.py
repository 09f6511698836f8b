from datetime import timedelta
from uuid import UUID

import pytest

import ebbtide
from ebbtide.core.index import spaces
from ebbtide.stores.ledger import Erasure
from tests.nightly.support import REMARKS, due_at, facts, night, reasons, say, sink, summaries


def gone(memory):
    return {each.id: (each.existence, each.reason) for each in memory.forgotten()}


def test_what_expires_is_restorable_for_the_window_and_then_a_tombstone_that_says_why(shared, memory, clock):
    lost, rescued = (memory.remember(text, kind="working") for text in ("Scratch one", "Scratch two"))
    derived = memory.remember("Outlives its source", sources=[lost])
    night(memory)
    assert due_at(shared, memory) == lost.expires_at
    clock.advance(hours=12)
    assert night(memory).reasons == {"deleted": {"expired": 2}}
    assert due_at(shared, memory) == clock.now + timedelta(days=30)
    clock.advance(days=29, hours=23)
    assert not night(memory).changed
    memory.restore(rescued)
    clock.advance(hours=1)

    assert night(memory).reasons == {"pruned": {"expired": 1}}

    assert gone(memory) == {lost.id: ("erased", "expired")}
    assert {each.id for each in memory.list()} == {rescued.id, derived.id}
    erasures = [entry for entry, _ in shared.rt.ledger.read() if isinstance(entry, Erasure)]
    assert any(UUID(lost.id) in entry.ids for entry in erasures)
    with shared.rt.db.connect() as sql:
        collection = spaces.in_use(sql)[0].collection
    assert shared.rt.vectors.shelves(collection, [UUID(lost.id), UUID(derived.id)]) == {UUID(derived.id): 0}
    with pytest.raises(ebbtide.TooLate):
        memory.restore(lost)


def test_max_age_takes_all_but_constraints_whatever_depends_on_them(shared, memory, clock):
    memory.set_policy(max_age="10d")
    old = memory.remember("Old and pinned", pinned=True)
    memory.remember("Never deploy on Fridays", kind="constraint")
    clock.advance(days=5)
    memory.remember("Younger", sources=[old])
    night(memory)
    clock.advance(days=5)
    assert due_at(shared, memory) == clock.now

    night(memory)

    assert gone(memory) == {old.id: ("deleted", "max-age")}


def test_noise_is_cold_unimportant_unrecalled_old_and_needed_by_nothing(shared, memory, clock):
    def episode(text, **arguments):
        return memory.remember(text, kind="episodic", session=text, **arguments)

    noise = episode("Said hello", at=clock.now - timedelta(days=999))
    episode("Signed the lease", importance=0.6)
    episode("Parked in bay 12")
    memory.remember("Cycles to work", sources=[episode("Bought a bicycle")], pinned=True)
    memory.recall("bay 12", k=1)
    sink(memory)
    assert set(night(memory).reasons) <= {"demoted"}
    clock.advance(days=180)
    assert due_at(shared, memory) == clock.now
    episode("Said hello again")

    night(memory)

    assert gone(memory) == {noise.id: ("deleted", "noise")}


def test_a_summary_in_use_keeps_the_turns_that_it_quotes(memory, clock):
    *_, chatter = say(memory, [*REMARKS, "Thanks!"])
    night(memory)
    memory.update(summaries(memory)[0], pinned=True)
    sink(memory)
    night(memory)
    clock.advance(days=181)
    night(memory)
    assert set(gone(memory)) == {chatter.id}

    memory.update(summaries(memory)[0], pinned=False)
    memory.set_policy(hot_cap=1)

    assert night(memory).reasons["deleted"] == {"noise": len(REMARKS) + 1}
    assert not night(memory).changed


@pytest.mark.parametrize("kind", ["semantic", "procedural", "preference"])
def test_lasting_kinds_are_proposed_instead_and_a_refusal_stands(shared, memory, clock, kind):
    memory.set_policy(preference_review="3000d")
    kept, dropped = facts(memory, 2, kind=kind)
    sink(memory)
    night(memory)
    clock.advance(days=181)

    assert night(memory).reasons == {"proposed": {"noise": 2}}

    assert gone(memory) == {}
    proposals = {each.memory_id: each for each in memory.proposals()}
    memory.reject(proposals[kept.id])
    memory.approve(proposals[dropped.id])
    assert not night(memory).changed
    assert set(gone(memory)) == {dropped.id}
    assert due_at(shared, memory) > clock.now


def test_a_proposal_to_forget_is_withdrawn_once_the_memory_is_used(memory, clock):
    facts(memory, 1)
    sink(memory)
    clock.advance(days=181)
    night(memory)
    assert len(memory.proposals()) == 1

    memory.recall("locker", k=1, depth="cold")
    night(memory)

    assert memory.proposals() == []


def test_a_preference_comes_up_for_review_again_after_each_confirmation(memory, clock):
    preference = memory.remember("Prefers tea", kind="preference")
    for _ in range(2):
        clock.advance(days=179)
        assert not night(memory).changed
        clock.advance(days=1)
        assert night(memory).reasons == {"proposed": {"due-for-review": 1}}
        assert [each.memory.id for each in memory.review().due_for_review] == [preference.id]
        memory.approve(memory.proposals()[0])


def test_prune_asks_before_it_takes_an_unusual_share_and_still_erases_what_was_forgotten(memory, clock):
    memory.set_policy(prune_guard_count=5, recovery_window="0s", max_age="1d")
    forgotten, *_ = facts(memory, 9)
    memory.forget(forgotten)
    clock.advance(days=2)

    report = memory.maintain()

    assert (report.withheld, report.reasons["pruned"]) == (8, {"forgotten": 1})
    assert [(each.step, each.code) for each in report.failures] == [("prune", "prune-needs-approval")]
    assert memory.maintain(dry_run=True).withheld == 8
    allowed = memory.maintain(allow_large_prune=True)
    assert (allowed.reasons, allowed.failures) == ({"pruned": {"max-age": 8}}, [])


def test_small_scopes_explicit_forgets_and_working_memory_do_not_trip_the_guard(memory, clock):
    memory.set_policy(prune_guard_count=5, recovery_window="0s")
    for each in facts(memory, 6):
        memory.forget(each)
    facts(memory, 6, kind="working")
    facts(memory, 5, kind="task", ttl=timedelta(hours=1))
    clock.advance(days=1)

    report = night(memory)

    assert (report.withheld, report.counts["pruned"]) == (0, 17)


def test_a_held_memory_is_left_to_its_retraction(memory):
    memory.set_policy(recovery_window="0s")
    [fact] = facts(memory, 1)
    memory.forget(fact)
    retraction = memory.retract(fact, undo_window=timedelta(hours=1))

    assert not night(memory).changed

    retraction.undo()
    assert night(memory).reasons == {"pruned": {"forgotten": 1}}


def test_expired_cache_entries_are_erased_and_only_those_with_descendants_keep_a_tombstone(
    shared, memory, clock
):
    [fact] = facts(memory, 1)
    used, unused = (memory.cache.set(key, "advice", sources=[fact]) for key in "ab")
    derived = memory.remember("Made from cached advice", sources=[used])
    clock.advance(hours=2)

    assert night(memory).reasons == {"pruned": {"cache-expired": 2}}

    assert shared.rt.cache.count([UUID(used.id), UUID(unused.id)]) == 0
    assert reasons(memory, unused.id, "erased") == ["cache-expired"]
    clock.advance(days=1)
    night(memory)
    with pytest.raises(ebbtide.NotFound):
        memory.why(unused.id)
    assert due_at(shared, memory) is None
    assert derived.id in memory.retract(fact, dry_run=True).plan.descendants
