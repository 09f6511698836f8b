"""Every activity of the saga fails, before and after its effect, once and for good."""

from datetime import timedelta
from functools import partial
from itertools import product

import pytest

import ebbtide
from ebbtide.activities.retraction import ACTIVITIES
from tests.retraction.rig import Fault, readable, side_by_side
from tests.support.installation import WAIT_S, eventually

pytestmark = pytest.mark.slow

STORES = ("qdrant", "cache", "notes")
SIDES = ("before", "after")
UNDOABLE = ["begin-retraction", "hold", *(f"evict:{store}" for store in STORES)]
FORWARD = [*UNDOABLE, "commit", "erase", "recompute", "verify", "issue-receipt"]
BACKWARD = [*(f"compensate:{store}" for store in STORES), "fail-retraction", "settle-retraction"]
CASES = list(product(FORWARD + BACKWARD, SIDES, ("once", "for good")))


def assert_erased(rig, scene, before, retraction, whole_scope):
    receipt = retraction.wait(WAIT_S)
    scene.memory.settle(WAIT_S)
    gone = scene.doomed | scene.spared if whole_scope else scene.doomed
    anew = set(receipt.regenerated.values())
    assert set(receipt.erased) == gone
    assert len(anew) == (0 if whole_scope else 1)
    assert readable(scene) == (scene.spared - gone) | anew
    for name, now in rig.stores(scene).items():
        untouched = {each: value for each, value in before[name].items() if each not in gone}
        assert {each: value for each, value in now.items() if each not in anew} == untouched, name


def fail_going_forward(rig, scene, before, activity, side, fault):
    whole_scope = activity == "hold"
    retraction = scene.memory.retract_all() if whole_scope else scene.memory.retract(scene.said)
    if fault.times > 1 and (activity, side) != ("issue-receipt", "after"):
        with pytest.raises(ebbtide.WorkFailed, match="unexpected-RuntimeError"):
            retraction.wait(WAIT_S)
        assert (retraction.state, retraction.receipt) == ("failed", None)
        assert not readable(scene) & scene.doomed
        if activity in UNDOABLE or (activity, side) == ("commit", "before"):
            assert rig.stores(scene) == before
        else:
            with pytest.raises(ebbtide.TooLate):
                retraction.undo()
        fault.mend()
        retraction.retry()
    assert_erased(rig, scene, before, retraction, whole_scope)
    rig.await_end(retraction)
    assert (retraction.state, retraction.error_code) == ("completed", None)


def fail_going_back(rig, scene, before, activity, side, fault):
    if activity == "fail-retraction":
        rig.hook(scene.memory, "commit", "before", Fault())
    retraction = scene.memory.retract(scene.said, undo_window=timedelta(hours=1))
    if activity != "fail-retraction":
        eventually(lambda: retraction.state == "waiting")
        retraction.undo()
    eventually(lambda: fault.raised)
    rig.await_end(retraction)
    fault.mend()
    if activity == "fail-retraction":
        assert readable(scene) == scene.spared
        retraction.undo()
    elif activity.startswith("compensate") and fault.raised > 1:
        assert (retraction.state, retraction.error_code) == ("undone", "unexpected-RuntimeError")
        retraction.retry()
    scene.memory.settle(WAIT_S)
    assert (retraction.state, retraction.error_code) == ("undone", None)
    assert readable(scene) == scene.doomed | scene.spared
    assert rig.stores(scene) == before


def fail(rig, activity, side, how_often):
    scene = rig.scene()
    fault = rig.hook(scene.memory, activity, side, Fault(1) if how_often == "once" else Fault())
    direction = fail_going_forward if activity in FORWARD else fail_going_back
    direction(rig, scene, rig.stores(scene), activity, side, fault)
    audit = rig.client.scope(id=scene.scope_id).audit()
    failed = [row for row in audit if row.activity == activity.partition(":")[0] and row.outcome == "failed"]
    assert len(failed) == fault.raised > 0


@pytest.fixture(scope="module")
def outcomes(rig):
    return side_by_side(partial(fail, rig), CASES)


@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_a_failing_activity_never_releases_the_hold_and_the_saga_can_still_end(outcomes, case):
    outcomes[case].result()


def test_the_cases_cover_every_activity():
    assert {name.partition(":")[0] for name in FORWARD + BACKWARD} == set(ACTIVITIES)


def test_an_outage_is_retried_beyond_the_attempts_of_other_errors(rig, scene):
    outage = rig.sink.hooks[scene.name, "evict"] = Fault(4, ConnectionError)

    receipt = scene.memory.retract(scene.said).wait(WAIT_S)

    assert (outage.raised, set(receipt.erased)) == (4, scene.doomed)


def test_there_is_no_receipt_while_a_sink_keeps_what_it_was_told_to_evict(rig, scene):
    rig.sink.deaf.add(scene.name)
    retraction = scene.memory.retract(scene.said)

    with pytest.raises(ebbtide.WorkFailed, match="still-present"):
        retraction.wait(WAIT_S)

    assert retraction.receipt is None
    rig.sink.deaf.remove(scene.name)
    retraction.retry()
    assert retraction.wait(WAIT_S).stores["notes"].erased == len(scene.doomed)
    with pytest.raises(ebbtide.Refused, match="nothing to retry"):
        retraction.retry()


def test_erasure_completes_while_a_strategy_is_down_and_regeneration_follows(rig, scene):
    outage = rig.strategy_hooks[scene.other.id] = Fault(error=ConnectionError)

    receipt = scene.memory.retract(scene.said).wait(WAIT_S)

    assert (receipt.awaiting_regeneration, readable(scene)) == ([scene.mixed.id], scene.spared)
    outage.mend()
    scene.memory.settle(WAIT_S)
    assert [each.text for each in scene.memory.list() if each.strategy] == [scene.other.text]
