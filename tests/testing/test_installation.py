"""What only a throwaway installation does: inline work, the clock, and keeping tests apart."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta

import pytest

import ebbtide
from ebbtide.client.sync import runtime_of
from ebbtide.core.ops import audit
from ebbtide.integrations.langgraph import EbbtideStore
from ebbtide.testing import Installation, make_hit
from ebbtide.testing.inline.dispatcher import InlineDispatcher
from tests.testing.sinks import Notebook


def test_a_call_returns_with_its_background_work_done_and_prints_nothing(ebbtide_client, capsys):
    memory = ebbtide_client.scope("mira")
    secret = memory.remember("The door code is 4711")
    assert [row.counts["indexed"] for row in memory.audit()] == [1]
    assert memory.retract(secret).state == "completed"
    assert tuple(capsys.readouterr()) == ("", "")


def test_an_undo_window_ends_when_the_clock_passes_it(ebbtide_client, ebbtide_clock, monkeypatch):
    start = datetime(2020, 2, 28, 12, tzinfo=UTC)
    ebbtide_clock.move_to(start)
    memory = ebbtide_client.scope("mira")
    retraction = memory.retract(memory.remember("The door code is 4711"), undo_window=timedelta(days=7))
    ebbtide_clock.advance(days=6, hours=23)
    assert retraction.state == "waiting"
    monkeypatch.setattr(InlineDispatcher, "longest_wait_s", 0.05)
    with pytest.raises(ebbtide.Timeout, match="until the clock is advanced"):
        retraction.wait()

    ebbtide_clock.advance(timedelta(hours=1))

    receipt, days = retraction.receipt, {row.at.date().isoformat() for row in memory.audit()}
    assert (receipt.requested_at.date(), receipt.committed_at.date().isoformat()) == (
        start.date(),
        "2020-03-06",
    )
    assert days == {"2020-02-28", "2020-03-06"}
    assert audit.verify(runtime_of(ebbtide_client)).broken_at is None


def test_the_clock_goes_back_only_before_the_first_write(ebbtide_client, ebbtide_clock):
    ebbtide_client.scope("mira").remember("Mira keeps bees")
    for wrong in (
        lambda: ebbtide_clock.move_to(datetime(2020, 1, 1, tzinfo=UTC)),
        lambda: ebbtide_clock.advance(days=-1),
        lambda: ebbtide_clock.advance(timedelta(days=1), hours=1),
        lambda: ebbtide_clock.advance(),
        lambda: ebbtide_clock.advance(days=1e9),
        lambda: ebbtide_clock.advance(months=1),
    ):
        with pytest.raises(ebbtide.InvalidInput):
            wrong()
    assert abs(ebbtide_clock.now() - datetime.now(UTC)) < timedelta(minutes=1)


def test_a_strategy_that_failed_is_tried_again_when_the_clock_moves(ebbtide_installation):
    answers = iter([ConnectionError(), "Mira went to Oslo"])

    def summary(sources):
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    ebbtide_installation.extend(ebbtide.Extensions(strategies={"summary@1": lambda sources: None}))
    ebbtide_installation.extend(ebbtide.Extensions(strategies={"summary@2": summary}))
    memory = ebbtide_installation.client.scope("mira")
    memory.set_policy(detect_changes=False)
    rome, oslo = memory.remember("Rome"), memory.remember("Oslo")
    memory.remember("Mira went to Rome and Oslo", sources=[rome, oslo], strategy="summary@1")
    memory.retract(rome)

    ebbtide_installation.clock.advance(minutes=1)

    assert [(each.text, each.strategy) for each in memory.list()][1:] == [("Mira went to Oslo", "summary@2")]


def test_a_sink_may_use_a_client():
    class Diary(Notebook):
        def evict(self, scope, ids):
            ebbtide.Client().scope("diary").remember(f"{len(ids)} went")

    with Installation(extensions=ebbtide.Extensions([Diary()]), extension_timeout_s=30) as installation:
        memory = installation.client.scope("mira")
        assert memory.retract(memory.remember("The door code is 4711")).state == "completed"
        assert [each.text for each in installation.client.scope("diary").list()] == ["1 went"]


def test_threads_and_both_clients_share_one_installation(ebbtide_client, ebbtide_async_client):
    states = []

    def story(name):
        memory = ebbtide_client.scope(name)
        memory.remember(f"{name} keeps bees", detect=False)
        states.append(memory.retract(memory.remember("The door code is 4711", detect=False)).state)

    async def names():
        return await ebbtide_async_client.scopes()

    threads = [threading.Thread(target=story, args=[name]) for name in ("ann", "bob", "cy")]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))

    assert (states, asyncio.run(names())) == (["completed"] * 3, ["ann", "bob", "cy"])


def test_an_installation_leaves_nothing_to_the_next_and_shares_nothing_with_another():
    with Installation() as first:
        left, memory = first.client, first.client.scope("mira")
        memory.retract(memory.remember("The door code is 4711"))
        memory.retract(memory.remember("The safe code is 1234"), undo_window=timedelta(days=7))
        first.clock.advance(days=1)
        with Installation() as inner:
            inner.client.scope("inner").remember("Ann keeps bees")
            assert (list(ebbtide.Client().scopes()), list(left.scopes())) == (["inner"], ["mira"])
        assert list(ebbtide.Client().scopes()) == ["mira"]

    with Installation() as second:
        assert runtime_of(second.client).db is left._session._rt.db
        assert (list(second.client.scopes()), list(second.client.retractions())) == ([], [])
        memory = second.client.scope("mira")
        receipt = memory.retract(memory.remember("The door code is 4711")).receipt
        assert abs(receipt.requested_at - datetime.now(UTC)) < timedelta(minutes=1)
        assert next(memory.audit()).id == 1
        with pytest.raises(ebbtide.Refused, match="closed"):
            left.scope("mira").remember("Too late")
    with pytest.raises(ebbtide.Refused, match="not open"):
        second.clock.advance(days=1)


def test_settings_are_taken_unless_they_name_a_store(tmp_path):
    (policy := tmp_path / "policy.toml").write_text("hot_cap = 7")
    with Installation(policy_file=policy) as installation:
        assert installation.client.scope("mira").policy().hot_cap == 7
    with pytest.raises(ebbtide.ConfigurationError, match="Leave out home, postgres_url"):
        Installation(postgres_url="postgresql:///real", home=tmp_path)
    with pytest.raises(ebbtide.ConfigurationError, match="EBBTIDE_HOT_CAP"):
        Installation(hot_cap=7)


def test_a_builder_refuses_a_field_that_a_hit_does_not_have():
    with pytest.raises(TypeError, match="relevance"):
        make_hit("Mira keeps bees", relevance=1)


def test_a_read_of_the_langgraph_store_renews_a_ttl_by_the_moved_clock(ebbtide_client, ebbtide_clock):
    store = EbbtideStore(ebbtide_client)
    store.put(("mira",), "locker", {"number": 12}, ttl=60)
    found = []
    for minutes in (45, 45, 61):
        ebbtide_clock.advance(minutes=minutes)
        found.append(store.get(("mira",), "locker") is not None)
    assert found == [True, True, False]
