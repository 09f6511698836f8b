"""Retractions that overlap, and `retract_all` with what comes after it."""

from datetime import timedelta

import pytest

import ebbtide
from tests.retraction.rig import readable
from tests.support.installation import WAIT_S, eventually

HOUR = timedelta(hours=1)


def waiting(retraction):
    eventually(lambda: retraction.state == "waiting")
    return retraction


def test_undoing_one_retraction_leaves_another_in_force(rig, scene):
    before = rig.stores(scene)
    one, other = (waiting(scene.memory.retract(each, undo_window=HOUR)) for each in (scene.said, scene.other))

    one.undo()
    scene.memory.settle(WAIT_S)

    held = {scene.other.id, scene.mixed.id}
    assert readable(scene) == (scene.doomed | scene.spared) - held
    assert [name for name, ids in rig.stores(scene).items() if held & ids.keys()] == ["postgres"]
    other.undo()
    scene.memory.settle(WAIT_S)
    assert rig.stores(scene) == before


def test_an_undo_brings_back_nothing_that_another_retraction_erased(rig, scene):
    wide = waiting(scene.memory.retract(scene.said, undo_window=HOUR))
    scene.memory.retract(scene.child).wait(WAIT_S)

    wide.undo()
    scene.memory.settle(WAIT_S)

    erased = {scene.child.id, scene.entry.id}
    assert readable(scene) == (scene.doomed | scene.spared) - erased
    assert not any(erased & ids.keys() for ids in rig.stores(scene).values())


@pytest.mark.parametrize("held", ["mixed", "other"])
def test_nothing_is_regenerated_while_it_or_its_source_is_held(scene, held):
    first = waiting(scene.memory.retract(getattr(scene, held), undo_window=HOUR))

    receipt = scene.memory.retract(scene.said).wait(WAIT_S)

    assert (receipt.regenerated, receipt.awaiting_regeneration) == ({}, [scene.mixed.id])
    first.undo()
    scene.memory.settle(WAIT_S)
    assert [each.text for each in scene.memory.list() if each.strategy] == [scene.other.text]


def test_retracting_a_tombstone_takes_what_was_kept_from_it(memory):
    one, other = memory.remember_many({"text": text, "kind": "episodic"} for text in ("One", "Other"))
    mixed = memory.remember("Both", kind="episodic", sources=[one, other])
    assert memory.retract(one, reason="incorrect").wait(WAIT_S).kept == [mixed.id]

    assert memory.retract(one).wait(WAIT_S).erased == [mixed.id]


def test_an_approval_is_not_awaited_for_what_retract_all_has_erased(client, memory):
    pending = memory.retract(memory.remember("Never book flights", kind="constraint", detect=False))
    by_id = client.scope(id=memory.id)

    memory.retract_all().wait(WAIT_S)

    assert pending.wait(WAIT_S).counts["targets"] == 1
    assert by_id.proposals() == []


def test_retract_all_spares_later_writes_and_so_the_name(rig, scene):
    rule = scene.memory.remember("Never book flights", kind="constraint", key="rule", detect=False)
    scene.memory.forget(rule)
    scene.memory.reject(scene.memory.proposals()[0], by="Ann Lee")
    retraction = scene.memory.retract_all(undo_window=timedelta(seconds=1))
    with pytest.raises(ebbtide.Refused):
        scene.memory.remember("Built on the old", sources=[scene.bystander])
    again = scene.memory.remember(scene.said.text, kind="episodic")
    new_rule = scene.memory.remember("Trains only", kind="constraint", key="rule", detect=False)

    retraction.wait(WAIT_S)
    scene.memory.settle(WAIT_S)

    later = {again.id, new_rule.id}
    assert readable(scene) == later
    assert scene.memory.get(key="rule").id == new_rule.id
    assert {name: set(ids) for name, ids in rig.stores(scene).items()} == {
        "postgres": later,
        "qdrant": later,
        "cache": set(),
        "sink": set(),
    }
    assert scene.name in set(rig.client.scopes())
    assert rig.rows("SELECT FROM proposal_note WHERE decided_by = 'Ann Lee'") == []


def test_each_retract_all_is_undone_by_itself(rig, scene):
    before = rig.stores(scene)
    first = waiting(scene.memory.retract_all(undo_window=HOUR))
    assert scene.name not in set(rig.client.scopes())
    between = scene.memory.remember("Written between", kind="episodic")
    second = scene.memory.retract_all(undo_window=HOUR)

    second.undo()
    assert readable(scene) == {between.id}
    first.undo()
    scene.memory.settle(WAIT_S)

    assert readable(scene) == scene.doomed | scene.spared | {between.id}
    after = rig.stores(scene)
    assert between.id in after["qdrant"]
    assert {name: {k: v for k, v in ids.items() if k != between.id} for name, ids in after.items()} == before


def test_the_name_of_an_emptied_scope_starts_afresh_but_its_retries_stay_refused(memory):
    memory.remember("Before", kind="episodic", idempotency_key="message-1")
    old_id = memory.id
    memory.retract_all().wait(WAIT_S)

    after = memory.remember("After", kind="episodic")

    assert memory.id not in (None, old_id)
    with pytest.raises(ebbtide.Refused):
        memory.remember("Before", kind="episodic", idempotency_key="message-1")
    assert [each.id for each in memory.list()] == [after.id]


def test_retract_all_of_an_unknown_scope_gives_a_receipt_and_keeps_no_name(memory):
    assert memory.retract_all().wait(WAIT_S).erased == []
    assert memory.id is None
