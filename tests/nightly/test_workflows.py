from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import UUID

import pytest
from temporalio.client import WorkflowFailureError

import ebbtide
from ebbtide.activities import night as activities
from ebbtide.core.nightly import agenda, composing, last_run
from ebbtide.core.scopes import lock_all
from ebbtide.workers import schedules
from ebbtide.workflows import rounds
from ebbtide.workflows.night_messages import Night, Tally
from tests.nightly.support import REMARKS, night, say, summaries
from tests.support.installation import eventually


@pytest.fixture
def own(install):
    installation = install()
    installation.start_worker()
    return installation


def histories(installation):
    async def fetch(client):
        query = f"TaskQueue = '{installation.settings.task_queue}'"
        return [each async for each in client.list_workflows(query).map_histories()]

    return installation.temporal(fetch)


def test_only_scopes_whose_time_has_come_are_visited_across_pages_and_runs(own, clock, monkeypatch):
    monkeypatch.setattr(activities, "SCOPES_PER_PAGE", 2)
    monkeypatch.setattr(rounds, "_MAX_HISTORY_EVENTS", 0)
    # Time for one summary and a bit, so that the first page takes two activities.
    monkeypatch.setattr(activities, "while_time_remains", lambda: iter([None] * 4))
    client = own.new_client(clock=clock)
    for name in "abc":
        say(client.scope(name), REMARKS)
    client.scope("c").remember("Scratch", kind="working")
    assert last_run(own.rt) is None

    predicted, report = client.maintain(dry_run=True), client.maintain()

    assert (report.scopes, report.reasons) == (predicted.scopes, predicted.reasons)
    run = last_run(own.rt)
    assert (run.workflow_id, run.outcome) == (report.workflow_id, "completed")
    assert (run.scopes, run.counts) == (3, {"summarized": 3})
    assert len(own.rows("SELECT FROM audit WHERE activity = 'summarize-page'")) == 3
    assert client.maintain().scopes == 0
    clock.advance(days=1)
    later = client.maintain()
    assert (later.scopes, later.reasons) == (1, {"deleted": {"expired": 1}})


def test_a_bad_scope_fails_last_with_a_code_and_no_content_and_can_be_run_again(own, monkeypatch):
    compose = composing.summary

    def failing(rt, episodes):
        if episodes[0].session:
            raise ValueError(episodes[0].text)
        return compose(rt, episodes)

    good, bad = own.client.scope("good-name"), own.client.scope("bad-name")
    say(good, REMARKS)
    say(bad, REMARKS, session="cursed")
    bad.remember("Long expired", kind="working", at=datetime(2020, 1, 1, tzinfo=UTC))
    with monkeypatch.context() as patch:
        patch.setattr(composing, "summary", failing)
        report = own.client.maintain()

    assert report.reasons == {"summarized": {"day": 1}, "deleted": {"expired": 1}}
    [failure] = report.failures
    assert (failure.scope_id, failure.step, failure.code) == (bad.id, "summarize", "unexpected-ValueError")
    assert (last_run(own.rt).outcome, last_run(own.rt).failures) == ("failed", [failure])
    query = f"EbbtideScopeId = '{bad.id}' AND EbbtideStep = 'summarize' AND EbbtideOutcome = 'failed'"
    eventually(lambda: own.temporal(lambda client: client.count_workflows(query)).count == 1)
    stored = b"".join(event.SerializeToString() for each in histories(own) for event in each.events)
    assert b"unexpected-ValueError" in stored
    assert not any(word in stored for word in (b"stable work", b"cursed", b"bad-name"))
    say(good, REMARKS, session="later")
    again = own.client.maintain(failed=True)
    assert (again.scopes, again.failures, len(summaries(bad)), len(summaries(good))) == (1, [], 1, 1)


def test_a_locked_scope_keeps_no_other_waiting_and_is_visited_last(own, clock):
    client = own.new_client(clock=clock)
    locked, *others = (client.scope(name) for name in "abc")
    for memory in (locked, *others):
        memory.remember("Scratch", kind="working")
        night(memory)
    clock.advance(days=1)

    def deleted():
        return {row[0] for row in own.rows("SELECT scope_id::text FROM memory WHERE deleted_at IS NOT NULL")}

    with ThreadPoolExecutor(1) as pool:
        with own.rt.db.transaction() as sql:
            lock_all(sql, [UUID(locked.id)])
            running = pool.submit(own.run_workflow, "nightly", Night(now=clock.now.isoformat()), Tally)
            eventually(lambda: own.rows("SELECT FROM audit WHERE activity = 'rest-scopes'"))
            assert deleted() == {each.id for each in others}
        assert running.result() == Tally(scopes=3, counts={"deleted": 3})


def test_each_step_can_be_started_alone(own):
    memory = own.scope()
    say(memory, REMARKS)
    memory.remember("Long expired", kind="working", at=datetime(2020, 1, 1, tzinfo=UTC))
    memory.settle()
    memory.set_policy(recovery_window="0s")
    assert own.run_workflow("summarize", {}, Tally).counts == {"summarized": 1}
    memory.settle()
    memory.set_policy(hot_cap=4)

    counts = [own.run_workflow(name, None, Tally).counts for name in ("demote", "soft-delete", "prune")]

    assert counts == [{"demoted": 1}, {"deleted": 1}, {"pruned": 1}]
    assert [row.activity for row in own.rows("SELECT activity FROM audit")].count("scrub") == 1
    with pytest.raises(WorkflowFailureError) as failure:
        own.run_workflow("demote", Night(["not an id"]))
    assert failure.value.cause.cause.type == "invalid-input"


def test_a_changed_policy_file_makes_every_scope_due(install, tmp_path):
    installation, now = install(), datetime.now(UTC)
    memory = installation.client.scope("user:1")
    memory.set_policy(detect_changes=False)
    policy = tmp_path / "policy.toml"

    def due_under(pattern):
        policy.write_text(f'[scopes."{pattern}"]\nhot_cap = 1')
        rt = installation.new_client(policy_file=policy)._session.runtime()
        agenda.schedule_next(rt, UUID(memory.id), now)
        agenda.mark_due(rt, now)
        return len(agenda.page(rt, None, 10, failed=False))

    assert [due_under(each) for each in ("team:*", "team:*", "user:*")] == [1, 0, 1]


def test_schedules_follow_the_settings_in_place_and_refuse_nonsense(install):
    installation = install()
    queue = installation.settings.task_queue

    def apply(**changes):
        installation.temporal(
            lambda client: schedules.install(client, installation.settings.model_copy(update=changes))
        )

    def on(name, action):
        return installation.temporal(lambda client: action(client.get_schedule_handle(f"{queue}-{name}")))

    def described(name):
        schedule = on(name, lambda handle: handle.describe()).schedule
        return schedule.spec.calendars[0].hour[0].start, schedule.spec.time_zone_name, schedule.state.paused

    try:
        apply(prune_cron="0 5 * * 0")
        assert (described("nightly"), described("prune")) == ((3, "UTC", False), (5, "UTC", False))
        on("nightly", lambda handle: handle.pause())
        apply(nightly_cron="30 1 * * *", timezone="Asia/Tokyo")
        eventually(lambda: described("nightly") == (1, "Asia/Tokyo", True))
        with pytest.raises(ebbtide.Unavailable):
            described("prune")
        for bad in ({"nightly_cron": "at three"}, {"prune_cron": "99 * * * *"}, {"timezone": "Mars/Olympus"}):
            with pytest.raises(ebbtide.ConfigurationError, match=f"EBBTIDE_{next(iter(bad)).upper()}"):
                apply(**bad)
    finally:
        for name in ("nightly", "sweep"):
            on(name, lambda handle: handle.delete())
