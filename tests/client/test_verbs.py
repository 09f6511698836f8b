import asyncio
import inspect
from datetime import UTC, datetime, timedelta
from typing import get_args

import pytest

import ebbtide
from ebbtide.domain.records import Kind
from tests.support.installation import WAIT_S


def test_every_kind_is_stored_in_order_and_listed_by_its_filters(memory):
    kinds = get_args(Kind)
    written = memory.remember_many(
        {"text": f"A {kind} one", "kind": kind, "session": kind[0], "metadata": {"n": n}, "detect": False}
        for n, kind in enumerate(kinds)
    )

    assert list(memory.list()) == written
    assert [each.kind for each in written] == list(kinds)
    assert list(memory.list(kind="task")) == list(memory.list(where={"n": 1})) == [written[1]]
    assert list(memory.list(session="p", after=written[4])) == [written[5]]
    assert written[0].expires_at == written[0].created_at + timedelta(hours=12)


def test_an_idempotency_key_gives_the_same_memory_and_never_revives_it(memory):
    first = memory.remember("Paid the deposit", kind="episodic", idempotency_key="msg-1")

    assert memory.remember("Paid the deposit", kind="episodic", idempotency_key="msg-1") == first
    with pytest.raises(ebbtide.Refused, match="text differs"):
        memory.remember("Paid in full", idempotency_key="msg-1")
    memory.retract_all().wait(WAIT_S)
    with pytest.raises(ebbtide.Refused, match="retracted or erased"):
        memory.remember("Paid the deposit", kind="episodic", idempotency_key="msg-1")


def test_forget_spares_descendants_and_can_be_taken_back_within_the_window(shared):
    now = [datetime.now(UTC)]
    memory = shared.new_client(clock=lambda: now[0]).scope("forgetful")
    said = memory.remember("Parked on level three", kind="episodic")
    derived = memory.remember("Drove in today", kind="episodic", sources=[said])

    memory.forget(said)

    assert [hit.id for hit in memory.recall("parked")] == [derived.id]
    assert said.id in [hit.id for hit in memory.find("parked")]
    [gone] = memory.forgotten()
    assert (gone.id, gone.reason, gone.restorable_until) == (
        said.id,
        "forgotten",
        now[0] + timedelta(days=30),
    )
    assert memory.restore(said) == said
    memory.forget(said)
    now[0] += timedelta(days=31)
    with pytest.raises(ebbtide.TooLate):
        memory.restore(said)


def test_the_cache_replaces_expires_and_works_without_valkey(shared):
    now = [datetime.now(UTC)]
    for cache_url in (shared.options["cache_url"], None):
        cache = shared.new_client(clock=lambda: now[0], cache_url=cache_url).scope("cached").cache
        cache.set("Pick", [1])
        entry = cache.set("Pick", {"n": 2}, ttl=timedelta(minutes=5))

        assert (cache.get("Pick"), cache.entry("Pick"), cache.get("pick")) == ({"n": 2}, entry, None)
        now[0] += timedelta(minutes=6)
        assert cache.get("Pick") is None


def test_scopes_are_listed_by_prefix_and_opened_by_id(client):
    for name in ("team:a", "team:%", "teams"):
        client.scope(name).remember(name, kind="episodic")

    assert list(client.scopes(prefix="team:")) == ["team:%", "team:a"]
    assert [each.text for each in client.scope(id=client.scope("teams").id).list()] == ["teams"]


@pytest.mark.parametrize(
    ("sync", "twin"), [(ebbtide.Client, ebbtide.AsyncClient), (ebbtide.Scope, ebbtide.AsyncScope)]
)
def test_the_async_client_has_every_method_with_the_same_arguments(sync, twin):
    def methods(cls):
        found = inspect.getmembers(cls, inspect.isfunction)
        return {name: list(inspect.signature(each).parameters) for name, each in found if name[0] != "_"}

    assert methods(twin) == methods(sync)


def test_the_async_client_writes_reads_and_retracts(shared):
    async def story():
        async with ebbtide.AsyncClient(**shared.options) as client:
            memory = client.scope("asynchronous")
            written = await asyncio.gather(
                *(memory.remember(f"Note {n}", kind="episodic") for n in range(30))
            )
            await memory.cache.set("key", 1, sources=written[:1])
            retraction = await memory.retract(written[0])
            receipt = await retraction.wait(WAIT_S)
            assert (receipt.targets, retraction.state, await memory.cache.get("key")) == (
                [written[0].id],
                "completed",
                None,
            )
            assert [each async for each in memory.list()] == await memory.list()
            return len(await memory.list())

    assert asyncio.run(story()) == 29
