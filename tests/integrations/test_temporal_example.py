import asyncio
from contextlib import asynccontextmanager
from uuid import uuid4

import pytest
from temporalio.client import WorkflowFailureError

import ebbtide
from ebbtide.stores.temporal import connect
from examples import temporal_agent as example
from tests.integrations.transcript import said


@asynccontextmanager
async def agent(shared, model, scope):
    """A function that asks it, and one that gives the bytes of the scope's workflow histories."""
    temporal, queue = await connect(shared.settings), uuid4().hex
    client = ebbtide.AsyncClient(**shared.options)

    async def histories():
        turns = [each for each in shared.client.scope(scope).list(kind="episodic") if each.role == "user"]
        found = [await temporal.get_workflow_handle(f"answer-{each.id}").fetch_history() for each in turns]
        return b"".join(event.SerializeToString() for each in found for event in each.events)

    async with client, example.worker(temporal, example.Steps(client, model), queue):
        yield (lambda text: example.ask(temporal, client, scope, text, queue)), histories


def test_the_agent_remembers_and_its_history_holds_no_text_even_from_a_failure(shared):
    failures = [ConnectionError]

    async def flaky(message, hits):
        if failures:
            raise failures.pop()(f"could not send {message!r}")
        return await example.model(message, hits)

    async def talk():
        async with agent(shared, flaky, "mira@example.com") as (ask, histories):
            return [
                await ask("My dog is called Biscuit"),
                await ask("What is my dog called?"),
            ], await histories()

    replies, history = asyncio.run(talk())

    assert replies[0] == "Noted." and "Biscuit" in replies[1]
    assert b"ConnectionError" in history and b"example-send" in history
    assert [word for word in (b"Biscuit", b"my dog", b"Noted", b"mira@") if word in history] == []

    memory = shared.client.scope("mira@example.com")
    memory.retract(next(memory.list(kind="episodic")))
    assert not any("Biscuit" in each.text for each in memory.list())


def test_a_message_retracted_while_the_model_writes_ends_the_workflow_with_no_reply(shared):
    memory, calls = shared.client.scope("temporal:hasty"), []

    async def overtaken(message, _):
        calls.append(memory.retract(containing="9137"))
        return f"You said: {message}", []

    async def talk():
        async with agent(shared, overtaken, "temporal:hasty") as (ask, _):
            await ask("My PIN is 9137")

    with pytest.raises(WorkflowFailureError) as failed:
        asyncio.run(talk())

    assert (failed.value.cause.cause.type, len(calls), said(memory)) == ("Refused", 1, [])
