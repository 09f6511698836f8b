"""Writes that are under way when a retraction begins."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import UUID, uuid4

import pytest

import ebbtide
from ebbtide.core import scopes
from ebbtide.core.index import drift, mirror
from ebbtide.core.memories import write
from ebbtide.core.retraction import holds
from ebbtide.domain.draft import Draft
from ebbtide.stores.vectors import Point
from ebbtide.workflows.messages import Done, Sweep
from tests.retraction.rig import Gate, readable
from tests.support.installation import WAIT_S, eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def beside():
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit


def await_blocked(rig):
    waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    eventually(lambda: rig.rows(waiting))


def test_a_derived_write_that_commits_before_the_hold_is_held(rig, scene, beside):
    with scopes.locked(rig.rt, scene.name) as tx:
        [written] = write.write(tx, [Draft(text="Just in time", sources=[scene.child.id])])
        retracting = beside(scene.memory.retract, scene.said)
        await_blocked(rig)

    assert str(written.id) in retracting.result().plan.descendants
    assert str(written.id) not in readable(scene)


@pytest.mark.parametrize("what", ["memory", "cache entry"])
def test_a_derived_write_that_waits_behind_the_hold_is_refused(rig, scene, beside, what):
    with scopes.locked(rig.rt, scene.name) as tx:
        holds.hold(tx, [UUID(scene.said.id)], holds.Request("privacy", None, None, dry_run=False))
        if what == "memory":
            late = beside(scene.memory.remember, "Too late", sources=[scene.child])
        else:
            late = beside(scene.memory.cache.set, "pet", "too late", sources=[scene.child])
        await_blocked(rig)

    with pytest.raises(ebbtide.Refused):
        late.result()
    assert (readable(scene), scene.memory.cache.get("pet")) == (scene.spared, "dog")


def delay(monkeypatch, rig, store, *, dies):
    """Hold up this process's next write to a store. If it `dies`, the write lands and the writer is gone."""
    target, name = (rig.rt.vectors, "upsert") if store == "qdrant" else (rig.rt.cache, "put")
    gate, write = Gate(), getattr(target, name)

    def delayed(*arguments):
        gate()
        write(*arguments)
        if dies:
            raise SystemExit

    monkeypatch.setattr(target, name, delayed)
    return gate


def expire_intents(rig):
    rig.rows("UPDATE intent SET expires_at = now() - interval '1 s'")


@pytest.mark.parametrize("store", ["qdrant", "cache"])
@pytest.mark.parametrize("dies", [False, True], ids=["writer lives", "writer dies"])
def test_the_receipt_waits_for_a_write_in_flight(rig, scene, beside, monkeypatch, store, dies):
    victim = scene.said if store == "qdrant" else scene.entry
    gate = delay(monkeypatch, rig, store, dies=dies)
    writer = beside(mirror.everywhere, rig.rt, [UUID(victim.id)])
    gate.await_arrival()
    verifying = rig.hook(scene.memory, "verify", "before", Gate())
    retraction = scene.memory.retract(scene.said)
    verifying.await_arrival()
    verifying.open()
    with pytest.raises(ebbtide.Timeout):
        retraction.wait(0.5)

    gate.open()
    writer.exception()
    if dies:
        assert (victim.id in rig.stores(scene)[store], readable(scene) & scene.doomed) == (True, set())
        expire_intents(rig)

    retraction.wait(WAIT_S)
    assert victim.id not in rig.stores(scene)[store]


@pytest.mark.parametrize("store", ["qdrant", "cache"])
def test_the_sweep_removes_a_write_that_landed_after_its_intent_expired(
    rig, scene, beside, monkeypatch, store
):
    victim = scene.said if store == "qdrant" else scene.entry
    gate = delay(monkeypatch, rig, store, dies=True)
    writer = beside(mirror.everywhere, rig.rt, [UUID(victim.id)])
    gate.await_arrival()
    expire_intents(rig)
    scene.memory.retract(scene.said).wait(WAIT_S)
    gate.open()
    writer.exception()
    assert victim.id in rig.stores(scene)[store]

    drift.revisit_expired_intents(rig.rt)

    assert victim.id not in rig.stores(scene)[store]


def test_a_sink_s_restore_does_not_outlast_the_next_retraction_s_eviction(rig, scene):
    first = scene.memory.retract(scene.said, undo_window=timedelta(hours=1))
    eventually(lambda: first.state == "waiting")
    gate = rig.sink.hooks[scene.name, "restore"] = Gate()
    first.undo()
    gate.await_arrival()
    second = scene.memory.retract(scene.said, undo_window=timedelta(hours=1))
    eventually(lambda: second.state == "waiting")

    gate.open()
    scene.memory.settle(WAIT_S)

    assert not scene.doomed & rig.stores(scene)["sink"].keys()


def test_a_regeneration_under_way_does_not_publish_a_source_retracted_meanwhile(rig, scene):
    gate = rig.strategy_hooks[scene.other.id] = Gate()
    scene.memory.retract(scene.said)
    gate.await_arrival()
    scene.memory.retract(scene.other).wait(WAIT_S)

    gate.open()
    scene.memory.settle(WAIT_S)

    assert readable(scene) == {scene.bystander.id, scene.pet.id}


def test_the_sweep_mends_orphan_and_missing_vectors(install):
    site = install()
    site.start_worker()
    memory = site.scope()
    lost, _ = memory.remember_many({"text": text, "kind": "episodic"} for text in ("One", "Two"))
    memory.settle(WAIT_S)
    [space] = site.rows("SELECT collection FROM space")
    before = site.rt.vectors.page(space.collection, None, None, 10)
    site.rt.vectors.delete(space.collection, [UUID(lost.id)])
    site.rt.vectors.upsert(space.collection, [Point(uuid4(), UUID(memory.id), 0, [1] * 384)])

    swept = site.run_workflow("sweep", Sweep(), Done)

    assert swept.counts["drifted"] == 2
    assert site.rt.vectors.page(space.collection, None, None, 10) == before
