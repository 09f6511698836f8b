import asyncio
from dataclasses import dataclass

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, DeferredToolRequests, RunContext, ToolReturn, UserError, models
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as Canned

from ebbtide.integrations.pydantic_ai import EbbtideMemory
from tests.integrations.transcript import said

models.ALLOW_MODEL_REQUESTS = False


def remembering(model, capabilities=(), **options):
    capabilities = [*capabilities, EbbtideMemory(lambda ctx: ctx.deps)]
    return Agent(model, instructions="Be brief.", capabilities=capabilities, **options)


def scripted(*replies):
    """An agent, and the instructions that its model is sent."""
    left, prompts = list(replies), []

    def answer(_, info):
        prompts.append(info.instructions)
        return ModelResponse([TextPart(left.pop(0))])

    async def stream(messages, info):
        text = answer(messages, info).text
        yield text[:3]
        yield text[3:]

    return remembering(FunctionModel(answer, stream_function=stream)), prompts


def sent(model):
    return "\n".join(part.content for part in model.last_model_request_parameters.instruction_parts)


async def run(agent, way, prompt, **options):
    if way == "run":
        return await agent.run(prompt, **options)
    if way == "run_stream":
        async with agent.run_stream(prompt, **options) as result:
            async for _ in result.stream_text(delta=True):
                pass
        return result
    async with agent.run_stream_events(prompt, **options) as events:
        return [event async for event in events][-1].result


@pytest.mark.parametrize("way", ["run", "run_stream", "run_stream_events"])
def test_one_conversation_informs_the_next_and_memory_stays_out_of_its_history(memory, shared, way):
    agent, prompts = scripted("Noted.", "Try the soup.", "Anything.")
    asyncio.run(run(agent, way, "I am allergic to peanuts", deps=memory))
    result = asyncio.run(run(agent, way, "What should I eat?", deps=memory, conversation_id="tuesday"))
    asyncio.run(run(agent, way, "What should I eat?", deps=shared.scope()))

    first, second, strangers = prompts
    assert first == strangers == "Be brief."
    assert second.startswith("Be brief.\n\n<memories>") and "peanuts" in second
    assert b"peanuts" not in result.all_messages_json()
    assert said(memory, session="tuesday") == ["user: What should I eat?", "assistant: Try the soup."]


def test_of_a_whole_history_only_what_is_new_is_observed(memory):
    agent, prompts = scripted("Hello.", "A heron.", "Yes.")
    history = agent.run_sync("Hi", deps=memory).all_messages()
    picture = BinaryContent(b"GIF89a", media_type="image/gif")
    history = agent.run_sync(["What is this?", picture], deps=memory, message_history=history).all_messages()
    # As the UI adapters send it.
    agent.run_sync(
        deps=memory, message_history=[*history, ModelRequest([UserPromptPart("Is a heron a bird?")])]
    )

    assert said(memory)[::2] == ["user: Hi", "user: What is this?", "user: Is a heron a bird?"]
    assert said(memory)[1::2] == ["assistant: Hello.", "assistant: A heron.", "assistant: Yes."]
    assert prompts == ["Be brief."] * 3  # All that it could recall is in the history.


def test_a_repeated_run_is_stored_once_and_a_failed_one_not_at_all(memory):
    agent, _ = scripted("Booked.", "It is booked.")
    for _ in range(2):
        agent.run_sync("Book the ferry", deps=memory, conversation_id="trip", run_id="message-7")
    with pytest.raises(IndexError):
        agent.run_sync("And a cabin", deps=memory)

    assert said(memory) == ["user: Book the ferry", "assistant: Booked."]


def test_a_turn_that_waits_for_approval_is_stored_once_without_what_the_tool_returned(memory):
    memory.remember("Pays by bank transfer")
    model = Canned(custom_output_text="Refunded.")
    agent = remembering(model, output_type=[str, DeferredToolRequests])

    @agent.tool_plain(requires_approval=True)
    def refund():
        return ToolReturn("done", content="ledger row 4471")

    paused = agent.run_sync("Refund what I paid", deps=memory)
    approved = paused.output.build_results(approve_all=True)
    agent.run_sync(deps=memory, message_history=paused.all_messages(), deferred_tool_results=approved)

    assert "bank transfer" in sent(model)
    assert said(memory) == ["user: Refund what I paid", "assistant: Refunded."]


def test_what_a_tool_retracts_is_gone_from_the_next_request(memory):
    code, model = memory.remember("Locker code is 4471"), Canned(custom_output_text="Done.")
    agent, before = remembering(model), []

    @agent.tool_plain
    def erase():
        before.append(sent(model))
        memory.retract(code)

    agent.run_sync("Erase my locker code", deps=memory)

    assert "4471" in before[0] and "4471" not in sent(model)


def test_the_reply_is_stored_as_other_capabilities_leave_it_and_a_structured_one_is_not(memory):
    @dataclass
    class Redact(AbstractCapability):
        async def after_run(self, ctx, *, result):
            result.output = result.output.replace("4242", "####")
            return result

    class Order(BaseModel):
        count: int

    remembering(Canned(custom_output_text="It ends in 4242."), [Redact()]).run_sync(
        "Which card?", deps=memory
    )
    remembering(Canned(), output_type=Order).run_sync("Two teas", deps=memory)

    assert said(memory) == ["user: Which card?", "assistant: It ends in ####.", "user: Two teas"]


def test_concurrent_runs_of_one_agent_keep_to_their_scopes(shared):
    agent, scopes = remembering(Canned(custom_output_text="Noted.")), [shared.scope() for _ in range(3)]

    async def together():
        await asyncio.gather(*(agent.run(f"Seat {n}", deps=each) for n, each in enumerate([*scopes, None])))

    asyncio.run(together())

    assert list(map(said, scopes)) == [[f"user: Seat {n}", "assistant: Noted."] for n in range(3)]


def test_it_refuses_to_run_in_a_durable_workflow(memory, monkeypatch):
    monkeypatch.setattr(RunContext, "in_durable_context", True)
    with pytest.raises(UserError, match="inside one activity"):
        remembering(Canned()).run_sync("Hi", deps=memory)
