import asyncio
from types import SimpleNamespace
from uuid import uuid4

import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    SQLiteSession,
    function_tool,
)
from agents.testing import ScriptedModel, assistant_message, function_call

from ebbtide.integrations.openai_agents import EbbtideRunner
from tests.integrations.transcript import said

runner = EbbtideRunner(lambda context: context.memory)
WAYS = pytest.mark.parametrize("way", ["run", "run_sync", "run_streamed"])


def scripted(*steps, **options):
    model = ScriptedModel([[assistant_message(step) if isinstance(step, str) else step] for step in steps])
    return Agent(name="helper", instructions="Be brief.", model=model, **options)


def run(agent, input, memory, way="run", **options):
    options["context"] = SimpleNamespace(memory=memory)

    async def stream():
        result = runner.run_streamed(agent, input, **options)
        async for _ in result.stream_events():
            pass
        return result

    if way == "run_sync":
        return runner.run_sync(agent, input, **options)
    return asyncio.run(runner.run(agent, input, **options) if way == "run" else stream())


def prompts(agent):
    return [call.system_instructions for call in agent.model.calls]


@WAYS
def test_one_conversation_informs_the_next_and_memory_stays_out_of_its_history(memory, shared, way):
    agent, session = scripted("Noted.", "Try the soup.", "Anything."), SQLiteSession("tuesday")
    run(agent, "I am allergic to peanuts", memory, way)
    result = run(agent, "What should I eat?", memory, way, session=session)
    run(agent, "What should I eat?", shared.scope(), way)

    first, second, strangers = prompts(agent)
    assert first == strangers == "Be brief."
    assert second.startswith("Be brief.\n\n<memories>") and "peanuts" in second
    state = result.to_state().to_json(context_serializer=lambda _: {})
    kept = [asyncio.run(session.get_items()), result.to_input_list(), state]
    assert "peanuts" not in str(kept)
    assert said(memory, session="tuesday") == ["user: What should I eat?", "assistant: Try the soup."]


def test_of_a_whole_history_only_what_is_new_is_observed(memory):
    agent = scripted("Hello.", "A heron.")
    history = run(agent, "Hi", memory).to_input_list()
    parts = [{"type": "input_text", "text": "What is this?"}, {"type": "input_image", "image_url": "data:,"}]
    history += [{"role": "user", "content": "Hi"}, {"role": "developer", "content": "Plan: free"}]

    run(agent, [*history, {"role": "user", "content": parts}], memory)

    assert said(memory) == [
        "user: Hi",
        "assistant: Hello.",
        "user: Hi",
        "user: What is this?",
        "assistant: A heron.",
    ]
    assert prompts(agent) == ["Be brief."] * 2  # All that it could recall is in the history.


def test_a_repeated_run_is_stored_once(memory):
    agent = scripted("Booked.", "It is booked.")
    for _ in range(2):
        run(agent, "Book the ferry", memory, turn_id="message-7")

    assert said(memory) == ["user: Book the ferry", "assistant: Booked."]


@pytest.mark.parametrize("way", ["run", "run_streamed"])
def test_memory_follows_a_handoff_and_a_turn_that_waits_for_approval_is_stored_once(memory, way):
    @function_tool(needs_approval=True)
    def refund() -> str:
        return "ledger row 4471"

    memory.remember("Pays by bank transfer")
    billing = scripted(function_call("refund", {}, call_id="2"), "Refunded.", tools=[refund])
    billing.name = "billing"
    triage = scripted(function_call("transfer_to_billing", {}, call_id="1"), handoffs=[billing])

    paused = run(triage, "Refund what I paid", memory, way)
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    run(triage, state, memory, way)

    assert ["bank transfer" in each for each in prompts(triage) + prompts(billing)] == [True] * 3
    assert said(memory) == ["user: Refund what I paid", "assistant: Refunded."]


@pytest.mark.parametrize("way", ["run", "run_streamed"])
@pytest.mark.parametrize("side", ["input", "output"])
def test_what_a_guardrail_blocks_is_not_stored(memory, way, side):
    async def block(*_):
        while not agent.model.calls:  # The model answers first, as it may beside a slow guardrail.
            await asyncio.sleep(0.01)
        return GuardrailFunctionOutput(None, tripwire_triggered=True)

    guardrail = InputGuardrail(block) if side == "input" else OutputGuardrail(block)
    agent = scripted("It ends in 4242.", **{f"{side}_guardrails": [guardrail]})

    with pytest.raises((InputGuardrailTripwireTriggered, OutputGuardrailTripwireTriggered)):
        run(agent, "Read out the card", memory, way)

    assert said(memory) == []


def test_an_agent_used_as_a_tool_gets_the_memory_and_its_exchange_is_not_stored(memory):
    memory.remember("Is allergic to peanuts")
    chef = scripted("Leek soup.")
    call = function_call("chef", {"input": "Suggest a dish"}, call_id="1")

    run(scripted(call, "Try soup.", tools=[chef.as_tool("chef", "Cooks")]), "What should I eat?", memory)

    assert "peanuts" in prompts(chef)[0]
    assert said(memory) == ["user: What should I eat?", "assistant: Try soup."]


def test_a_cancelled_stream_stores_nothing(memory):
    async def cancel():
        result = runner.run_streamed(scripted("Well"), "Hi", context=SimpleNamespace(memory=memory))
        async for _ in result.stream_events():
            result.cancel()

    asyncio.run(cancel())

    assert said(memory) == []


@pytest.mark.parametrize("as_config", [RunConfig, dict])
def test_the_applications_own_filter_sees_the_memory_and_its_config_is_left_alone(memory, as_config):
    def redact(call):
        call.model_data.instructions = call.model_data.instructions.replace("4471", "####")
        return call.model_data

    memory.remember("Locker code is 4471")
    group, agent = uuid4().hex, scripted("No idea.")
    config = as_config(call_model_input_filter=redact, group_id=group)

    run(agent, "My locker code?", memory, run_config=config)

    assert "Locker code is ####" in prompts(agent)[0]
    assert (config if as_config is dict else vars(config))["call_model_input_filter"] is redact
    assert len(said(memory, session=group)) == 2


def test_a_context_with_no_scope_runs_without_memory():
    agent = scripted("Hello.")
    assert (run(agent, "Hi", None).final_output, prompts(agent)) == ("Hello.", ["Be brief."])
