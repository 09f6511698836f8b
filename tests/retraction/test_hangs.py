"""Sinks and strategies that hang or exit, and work that waits for an undo window."""

import sys
import threading
from datetime import timedelta

import pytest

import ebbtide
from ebbtide.client.status import examine
from ebbtide.core import extension_calls, write_queue
from ebbtide.core.index import mirror, outbox
from ebbtide.core.ops import health
from ebbtide.core.retraction import verifying
from ebbtide.workers import process, wiring
from ebbtide.workers.metrics import Metrics
from tests.retraction.rig import Fault, Notes
from tests.support.installation import WAIT_S, eventually

pytestmark = pytest.mark.slow

WEEK = timedelta(days=7)


class Hang:
    def __init__(self):
        self.calls, self._over = 0, threading.Event()

    def __call__(self, *_):
        self.calls += 1
        self._over.wait()

    def end(self):
        self._over.set()


class Checked(Notes):
    def verify(self, scope, ids):
        self.hooks.get((scope, "verify"), list)()
        return super().verify(scope, ids)


def join(sources):
    return " + ".join(each.text for each in sources)


@pytest.fixture
def site(install):
    """One lane, so that every scope shares it. A test shortens the deadline when it wants it to pass."""
    site = install(write_lanes=1, extension_timeout_s=WAIT_S)
    site.sink, site.hang = Checked(), Hang()
    strategies = {
        "join": join,
        "hangs": lambda sources: site.hang() or join(sources),
        "exits": lambda sources: sys.exit(sources[0].text),
        "down": lambda sources: Fault(error=ConnectionError)(),
    }
    site.worker = site.start_worker(ebbtide.Extensions(sinks=[site.sink], strategies=strategies))
    site.calls = site.worker.extension_calls
    yield site
    site.hang.end()
    eventually(lambda: not site.calls._calls)


def note(memory, text="A note"):
    return memory.remember(text, kind="episodic")


def outdate_a_conclusion(memory, strategy):
    """Gives the correction that makes it stale."""
    old = memory.remember("Lives in Oslo", detect=False)
    memory.remember("Needs a coat", sources=[old], strategy=strategy, detect=False)
    return memory.remember("Lives in Lisbon", supersedes=old, detect=False)


def conclusions(memory):
    return [each.text for each in memory.list(status="active") if each.strategy]


def assert_another_scope_works(site):
    memory = site.scope()
    outdate_a_conclusion(memory, "join")
    memory.settle(WAIT_S)
    assert conclusions(memory) == ["Lives in Lisbon"]
    assert memory.retract(note(memory)).wait(WAIT_S).stores["notes"].erased == 1


def hung_gauge(site, kind):
    return Metrics(site.worker).registry.get_sample_value("ebbtide_hung_extension_calls", {"kind": kind})


@pytest.mark.parametrize("ending", ["undo", "commit"])
def test_nothing_waits_for_a_regeneration_whose_source_is_in_an_undo_window(install, ending):
    site = install()
    memory = site.scope()
    retraction = memory.retract(outdate_a_conclusion(memory, "join"), reason="incorrect", undo_window=WEEK)
    site.start_worker(ebbtide.Extensions(strategies={"join": join}))

    memory.settle(WAIT_S)
    site.client.maintain()

    assert (retraction.state, health.work(site.rt).outbox.waiting) == ("waiting", 0)
    assert conclusions(memory) == ["Needs a coat"]
    if ending == "undo":
        retraction.undo()
    else:
        site.rows("UPDATE retraction SET undo_until = now()")
        retraction.wait(WAIT_S)
    memory.settle(WAIT_S)
    assert (conclusions(memory) == ["Lives in Lisbon"]) == (ending == "undo")
    assert site.rows("SELECT id FROM outbox") == []


@pytest.mark.parametrize("whole_scope", [False, True])
def test_nothing_waits_for_a_regeneration_whose_tombstone_is_in_an_undo_window(rig, scene, whole_scope):
    outage = rig.strategy_hooks[scene.other.id] = Fault(error=ConnectionError)
    memory = scene.memory
    assert memory.retract(scene.said).wait(WAIT_S).awaiting_regeneration == [scene.mixed.id]
    retraction = (
        memory.retract_all(undo_window=WEEK) if whole_scope else memory.retract(scene.mixed, undo_window=WEEK)
    )

    memory.settle(WAIT_S)

    outage.mend()
    retraction.undo()
    memory.settle(WAIT_S)
    assert conclusions(memory) == [scene.other.text]


def test_one_scopes_outage_does_not_keep_the_night_from_the_others(site):
    outdate_a_conclusion(site.scope(), "down")

    assert site.client.maintain().failures == []

    assert site.rows("SELECT task, error_code, set_aside FROM outbox") == [("regenerate", "outage", False)]


def test_a_lane_goes_on_beside_a_slow_strategy_and_takes_its_result(site, monkeypatch):
    monkeypatch.setattr(write_queue, "_SLOW_WORK_S", 0.2)
    memory = site.scope()
    outdate_a_conclusion(memory, "hangs")
    eventually(lambda: site.hang.calls)

    assert_another_scope_works(site)

    site.hang.end()
    eventually(lambda: not site.rows("SELECT id FROM outbox"))
    assert (conclusions(memory), site.hang.calls) == (["Lives in Lisbon"], 1)


def test_a_strategy_that_hangs_is_set_aside_at_its_deadline(site):
    site.calls.timeout_s = 1
    memory = site.scope()
    correction = outdate_a_conclusion(memory, "hangs")

    memory.settle(WAIT_S)

    eventually(lambda: site.hang.calls)
    assert any("strategy-timeout" in each for each in examine(site.settings).problems)
    assert (hung_gauge(site, "strategy"), site.hang.calls) == (1, 1)

    site.calls.timeout_s = WAIT_S
    memory.retract(correction).wait(WAIT_S)
    site.hang.end()
    eventually(lambda: hung_gauge(site, "strategy") == 0)
    assert [each.text for each in memory.list() if "Lisbon" in each.text] == []


def test_a_strategy_that_exits_is_set_aside(site, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_ATTEMPTS", 1)
    memory = site.scope()
    outdate_a_conclusion(memory, "exits")

    memory.settle(WAIT_S)

    assert health.work(site.rt).outbox.error_codes == ["strategy-exited"]
    assert_another_scope_works(site)


def test_more_hanging_calls_than_a_worker_has_slots_stop_no_other_scope(site):
    memory = site.scope()
    site.sink.hooks[memory._ref, "evict"] = site.hang
    notes = memory.remember_many(
        {"text": f"Note {n}", "kind": "episodic"} for n in range(wiring.ACTIVITY_SLOTS + 8)
    )
    for each in notes:
        memory.retract(each)
    turned_away = "SELECT DISTINCT workflow_id FROM audit WHERE error_code = 'sink-busy'"
    eventually(lambda: len(site.rows(turned_away)) == len(notes) - extension_calls.MAX_RUNNING_PER_SCOPE)

    assert_another_scope_works(site)

    assert site.hang.calls == extension_calls.MAX_RUNNING_PER_SCOPE


@pytest.mark.parametrize("method", ["evict", "verify"])
def test_a_sink_that_hangs_fails_its_retraction_with_no_receipt(site, method, monkeypatch):
    site.calls.timeout_s = 1
    memory = site.scope()
    site.sink.hooks[memory._ref, method] = site.hang
    retraction = memory.retract(note(memory))

    with pytest.raises(ebbtide.WorkFailed, match="sink-timeout"):
        retraction.wait(WAIT_S)

    assert (retraction.receipt, list(memory.list())) == (None, [])
    assert [each.error_code for each in examine(site.settings).work.stuck_retractions] == ["sink-timeout"]
    assert (hung_gauge(site, "sink"), process.can_work(site.worker)) == (1, True)
    monkeypatch.setattr(extension_calls, "MAX_HUNG", 1)
    assert not process.can_work(site.worker)

    site.calls.timeout_s = WAIT_S
    site.hang.end()
    eventually(lambda: process.can_work(site.worker))
    retraction.retry()
    assert retraction.wait(WAIT_S).stores["notes"].erased == 1


def test_no_receipt_passes_a_restore_that_hangs_and_could_still_land(site, monkeypatch):
    monkeypatch.setattr(mirror, "INTENT_S", 3)
    monkeypatch.setattr(verifying, "_INTENT_POLLS", 1)
    memory = site.scope()
    secret = note(memory)
    memory.settle(WAIT_S)
    first = memory.retract(secret, undo_window=WEEK)
    eventually(lambda: first.state == "waiting")
    site.calls.timeout_s = 1
    site.sink.hooks[memory._ref, "restore"] = site.hang
    first.undo()
    eventually(lambda: first.error_code == "sink-timeout")
    site.calls.timeout_s = WAIT_S
    [(first_expiry,)] = site.rows("SELECT max(expires_at) FROM intent")

    second = memory.retract(secret)

    refused = "SELECT id FROM audit WHERE activity = 'verify' AND outcome = 'failed' AND at > %(at)s"
    eventually(lambda: second.receipt or site.rows(refused, at=first_expiry + timedelta(seconds=0.5)))
    assert second.receipt is None
    site.hang.end()
    second.wait(WAIT_S)
    assert site.sink.texts[memory._ref] == {}


def test_attempts_lost_to_an_outage_do_not_count_toward_the_limit(rig, scene):
    outage, error = Fault(2, ConnectionError), Fault(2)
    rig.sink.hooks[scene.name, "evict"] = lambda: (outage(), error())

    assert set(scene.memory.retract(scene.said).wait(WAIT_S).erased) == scene.doomed
    assert (outage.raised, error.raised) == (2, 2)
