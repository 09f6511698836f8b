"""An idle installation costs few Temporal actions, and still notices a lost wake-up."""

import asyncio
from datetime import timedelta

import pytest
from temporalio.api.enums.v1 import EventType

from ebbtide.core.index import drift
from ebbtide.workers import schedules, watch
from ebbtide.workflows.messages import Done, Sweep
from tests.support.installation import WAIT_S, eventually

MONTH = timedelta(days=31)
# As Temporal Cloud bills them. A schedule adds two for each run that it starts.
ACTIONS = {
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED: 1,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED: 1,
    EventType.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES: 1,
    EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED: 1,
    EventType.EVENT_TYPE_TIMER_STARTED: 1,
    EventType.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED: 1,
}


def on_schedule(site, name, action):
    return site.temporal(
        lambda client: action(client.get_schedule_handle(f"{site.settings.task_queue}-{name}"))
    )


def actions_of_a_run(site, name):
    async def count(client, workflow_id):
        handle = client.get_workflow_handle(workflow_id)
        await handle.result()
        events = (await handle.fetch_history()).events
        started = (event.child_workflow_execution_started_event_attributes for event in events)
        children = filter(None, (each.workflow_execution.workflow_id for each in started))
        own = sum(ACTIONS.get(event.event_type, 0) for event in events)
        return own + sum([await count(client, child) for child in children])

    on_schedule(site, name, lambda handle: handle.trigger())
    runs = eventually(lambda: on_schedule(site, name, lambda handle: handle.describe()).info.recent_actions)
    return 2 + site.temporal(lambda client: count(client, runs[0].action.workflow_id))


def test_an_upgraded_idle_installation_costs_under_50_000_actions_a_month(install, monkeypatch):
    site = install()
    site.start_worker()
    try:
        with monkeypatch.context() as released:
            released.setattr(schedules, "SWEEP_EVERY", timedelta(seconds=30))
            site.temporal(lambda client: schedules.install(client, site.settings))
        site.temporal(lambda client: schedules.install(client, site.settings))

        def every():
            return (
                on_schedule(site, "sweep", lambda handle: handle.describe()).schedule.spec.intervals[0].every
            )

        eventually(lambda: every() > timedelta(seconds=30))
        sweep, night = actions_of_a_run(site, "sweep"), actions_of_a_run(site, "nightly")
        print(f"{sweep} actions a sweep, and {night} a night")
        assert sweep * (MONTH / every()) + night * MONTH.days < 50_000
    finally:
        for name in ("sweep", "nightly"):
            on_schedule(site, name, lambda handle: handle.delete())


class Starts:
    def __init__(self):
        self.ids = []

    async def start_workflow(self, *_, id, **__):
        self.ids.append(id)


def test_the_watch_asks_nothing_of_temporal_until_work_waits(install):
    site, starts = install(), Starts()
    asyncio.run(watch.sweep_if_work_waits(site.rt, starts))
    assert starts.ids == []

    site.rows("INSERT INTO intent VALUES (gen_random_uuid(), '{}', now() - interval '1 s')")
    asyncio.run(watch.sweep_if_work_waits(site.rt, starts))
    assert len(starts.ids) == 1


@pytest.mark.parametrize("lost", ["write", "retraction"])
def test_a_lost_wake_up_is_picked_up_with_no_schedule(install, monkeypatch, lost):
    assert watch.LOOK_EVERY_S + watch.SWEEP_AT_MOST_EVERY_S < 60
    monkeypatch.setattr(watch, "LOOK_EVERY_S", 0.05)
    monkeypatch.setattr(watch, "SWEEP_AT_MOST_EVERY_S", 10**9)
    site = install()
    # Its wake-ups go to a queue that nobody polls, as if Temporal had missed them.
    memory = site.new_client(task_queue=f"{site.settings.task_queue}-lost").scope("unattended")
    said = memory.remember("Plays the oboe", kind="episodic")
    retraction = memory.retract(said) if lost == "retraction" else None
    rt = site.start_worker()

    site.client._session.dispatcher.ask(lambda client: watch.keep_watch(rt, client))

    eventually(lambda: retraction.receipt if retraction else not site.rows("SELECT FROM outbox"))
    assert len(site.rows("SELECT DISTINCT run_id FROM audit WHERE activity = 'start-pending'")) == 1


def test_a_sweep_compares_the_pages_asked_for_and_stops_at_the_end(install, monkeypatch):
    site = install()
    site.start_worker()
    memory = site.scope()
    ids = sorted(
        each.id for each in memory.remember_many({"text": text, "kind": "episodic"} for text in "abcde")
    )
    memory.settle(WAIT_S)
    monkeypatch.setattr(drift, "_PAGE", 1)

    def cursor_after(pages):
        site.run_workflow("sweep", Sweep(pages), Done)
        return str(site.rows("SELECT drift_cursor FROM installation")[0][0])

    assert (cursor_after(3), cursor_after(20)) == (ids[2], "None")
