from datetime import timedelta
from functools import partial
from itertools import product

import pytest

import ebbtide
from tests.retraction.rig import Fault, Gate, readable, side_by_side
from tests.support.installation import WAIT_S, eventually

HOUR = timedelta(hours=1)
SIDES = ("before", "after")
STEPS = ("begin-retraction", "hold", "evict:qdrant", "evict:cache", "evict:notes")
IN_TIME = [*product(STEPS, SIDES), ("commit", "before")]
TOO_LATE = [("commit", "after"), *product(("erase", "recompute", "verify", "issue-receipt"), ["before"])]


def undo_at(rig, activity, side):
    scene = rig.scene()
    before, listed = rig.stores(scene), list(scene.memory.list())
    gate = rig.hook(scene.memory, activity, side, Gate())
    retraction = scene.memory.retract_all() if activity == "hold" else scene.memory.retract(scene.said)
    gate.await_arrival()
    assert not readable(scene) & scene.doomed
    if (activity, side) in TOO_LATE:
        with pytest.raises(ebbtide.TooLate):
            retraction.undo()
        gate.open()
        assert set(retraction.wait(WAIT_S).erased) == scene.doomed
        return
    retraction.undo()
    assert list(scene.memory.list()) == listed
    assert scene.memory.cache.get("job") == "freelancer"
    gate.open()
    scene.memory.settle(WAIT_S)
    assert rig.stores(scene) == before
    with pytest.raises(ebbtide.Refused, match="undone"):
        retraction.wait(WAIT_S)


@pytest.fixture(scope="module")
def outcomes(rig):
    return side_by_side(partial(undo_at, rig), IN_TIME + TOO_LATE)


@pytest.mark.parametrize("step", IN_TIME, ids=" ".join)
def test_an_undo_before_the_commit_leaves_every_store_as_it_was(outcomes, step):
    outcomes[step].result()


@pytest.mark.parametrize("step", TOO_LATE, ids=" ".join)
def test_an_undo_after_the_commit_is_too_late(outcomes, step):
    outcomes[step].result()


def test_during_the_window_only_postgres_has_the_memories(rig, scene):
    before = rig.stores(scene)
    assert all(scene.doomed & held.keys() for held in before.values())
    scene.memory.set_policy(undo_window=HOUR)
    retraction = scene.memory.retract(scene.said)
    eventually(lambda: retraction.state == "waiting")

    assert [name for name, held in rig.stores(scene).items() if scene.doomed & held.keys()] == ["postgres"]
    with pytest.raises(ebbtide.Timeout):
        retraction.wait(0)
    retraction.undo()
    retraction.undo()
    scene.memory.settle(WAIT_S)
    assert rig.stores(scene) == before


def test_the_timer_ends_the_window_with_no_client_to_prompt_it(scene):
    retraction = scene.memory.retract(scene.said, undo_window=timedelta(seconds=1))

    receipt = eventually(lambda: retraction.receipt)

    assert receipt.committed_at >= retraction.undo_until == receipt.requested_at + timedelta(seconds=1)


def test_a_saga_that_failed_before_its_commit_can_be_undone(rig, scene):
    before = rig.stores(scene)
    rig.sink.hooks[scene.name, "evict"] = Fault()
    retraction = scene.memory.retract(scene.said)
    with pytest.raises(ebbtide.WorkFailed, match="`retry` or `undo`"):
        retraction.wait(WAIT_S)

    retraction.undo()
    scene.memory.settle(WAIT_S)

    assert (readable(scene), rig.stores(scene)) == (scene.doomed | scene.spared, before)


def test_an_eviction_that_fails_after_the_undo_is_no_failure_of_the_undo(rig, scene):
    gate, fault = Gate(), Fault()
    rig.hook(scene.memory, "evict:notes", "after", lambda: (gate(), fault()))
    retraction = scene.memory.retract(scene.said)
    gate.await_arrival()

    retraction.undo()
    gate.open()
    scene.memory.settle(WAIT_S)

    assert (fault.raised, retraction.state, retraction.error_code) == (3, "undone", None)


@pytest.mark.parametrize("end", ["cancel", "terminate"])
def test_ending_the_workflow_releases_nothing_and_the_saga_resumes(rig, scene, end):
    first = scene.memory.retract(scene.said, undo_window=HOUR)
    eventually(lambda: first.state == "waiting")
    # A cancel that arrives during an activity is swallowed, so wait for the window's timer.
    eventually(lambda: "TIMER_STARTED" in rig.workflow(first, lambda run: run.fetch_history()).to_json())
    rig.workflow(first, lambda run: getattr(run, end)())
    rig.await_end(first)
    assert (first.state, readable(scene)) == ("waiting", scene.spared)

    gate = rig.hook(scene.memory, "erase", "before", Gate())
    second = scene.memory.retract(scene.said)
    gate.await_arrival()
    rig.workflow(second, lambda run: getattr(run, end)())
    assert readable(scene) == scene.spared
    gate.open()

    assert set(second.wait(WAIT_S).erased) == scene.doomed


def test_an_eviction_that_outlives_its_terminated_run_does_not_spoil_the_undo(rig, scene):
    before, evicted = rig.stores(scene), Gate()
    gate = rig.sink.hooks[scene.name, "evict"] = Gate()
    rig.hook(scene.memory, "evict:notes", "after", evicted)
    retraction = scene.memory.retract(scene.said)
    gate.await_arrival()
    rig.workflow(retraction, lambda run: run.terminate())
    retraction.undo()
    scene.memory.settle(WAIT_S)

    gate.open()
    evicted.await_arrival()
    evicted.open()

    assert rig.stores(scene) == before
