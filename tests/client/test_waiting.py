import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import ebbtide
from ebbtide.client import dispatcher
from ebbtide.core.retraction import scrubbing
from tests.support.installation import WAIT_S, eventually

WEEK = timedelta(days=7)
MORE_THAN_ANY_POOL = 40


class Forbidden(ThreadPoolExecutor):
    def submit(self, *_):
        raise AssertionError("the application's default executor was used")


def run(site, story):
    async def main():
        asyncio.get_running_loop().set_default_executor(Forbidden())
        async with asyncio.timeout(WAIT_S), ebbtide.AsyncClient(**site.options) as client:
            await story(client)

    asyncio.run(main())


async def started(calls):
    tasks = [asyncio.create_task(each) for each in calls]
    await asyncio.sleep(0)
    return tasks


def test_an_undo_gets_past_calls_that_wait_for_the_retraction(shared):
    async def story(client):
        memory = client.scope("waits-for-a-retraction")
        kept, taken = await memory.remember_many(
            {"text": each, "kind": "episodic"} for each in ("Tea", "Rum")
        )
        retraction = await memory.retract(taken, undo_window=WEEK)
        waiting = await started(retraction.wait() for _ in range(MORE_THAN_ANY_POOL))

        assert [each.id for each in await memory.list()] == [kept.id]
        await retraction.undo()

        outcomes = await asyncio.gather(*waiting, return_exceptions=True)
        assert {type(each) for each in outcomes} == {ebbtide.Refused}

    run(shared, story)


def test_waiting_holds_no_thread_and_ends_on_cancelling_or_closing(install):
    async def story(client):
        memory = client.scope("has-no-worker")
        note = await memory.remember("Never indexed", kind="episodic")
        verbs = (lambda: memory.settle(WAIT_S), memory.maintain, client.maintain)
        waiting = await started(verb() for verb in verbs for _ in range(MORE_THAN_ANY_POOL))
        outlasting = asyncio.create_task(memory.settle(WAIT_S))

        assert (await memory.get(note)).id == note.id
        for each in waiting:
            each.cancel()
        await asyncio.wait(waiting)
        assert all(each.cancelled() for each in waiting)

        await client.close()
        for call in (outlasting, memory.get(note)):
            with pytest.raises(ebbtide.Refused, match="closed"):
                await call

    run(install(), story)


def test_long_work_delays_no_other_verb(shared, monkeypatch):
    finish = threading.Event()
    monkeypatch.setattr(scrubbing, "scrub", lambda rt: finish.wait(WAIT_S))

    async def story(client):
        memory = client.scope("beside-a-scrub")
        scrubs = await started(client.scrub() for _ in range(MORE_THAN_ANY_POOL))
        try:
            await memory.remember("Goes ahead", kind="episodic")
            await memory.settle()
            assert not any(each.done() for each in scrubs)
        finally:
            finish.set()
        assert all(await asyncio.gather(*scrubs))

    run(shared, story)


def test_waiting_and_closing_send_a_wake_up_that_is_held_back(shared, monkeypatch):
    monkeypatch.setattr(dispatcher, "_WAKE_DELAY_S", 10 * WAIT_S)
    with shared.new_client() as client:
        memory = client.scope("held-back")
        memory.remember("Tea", kind="episodic")
        memory.settle(WAIT_S)
        last = memory.remember("Rum", kind="episodic")

    queued = "SELECT id FROM outbox WHERE memory_id = %(id)s::uuid"
    eventually(lambda: not shared.rows(queued, id=last.id))
