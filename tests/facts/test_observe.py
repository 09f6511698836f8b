"""What `observe` stores, and what it refuses."""

import asyncio

import pytest
from openai.types.chat import ChatCompletionMessage

import ebbtide
from tests.facts.chat import START, assistant, chat, facts, user
from tests.integrations.test_mcp import build, talk


def test_turns_come_back_in_order_and_other_messages_are_skipped(memory):
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    turns = memory.observe(
        [
            {"role": "system", "content": "You are a travel agent."},
            user([{"type": "text", "text": "look"}, picture, {"type": "text", "text": "nice?"}], name="Mira"),
            {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
            {"role": "tool", "content": "sunny", "tool_call_id": "1"},
            {"type": "function_call", "name": "weather", "arguments": "{}"},
            ChatCompletionMessage(role="assistant", content="Lovely."),
            {"role": "User", "content": "thanks", "at": "2026-01-05T00:00:00Z", "metadata": {"app": "ios"}},
            user([picture]),
        ],
        session="s1",
    )
    assert [(each.text, each.role, each.speaker) for each in turns] == [
        ("look\nnice?", "user", "Mira"),
        ("Lovely.", "assistant", "assistant"),
        ("thanks", "user", "user"),
    ]
    assert {(each.kind, each.session) for each in turns} == {("episodic", "s1")}
    assert (turns[2].valid_from, turns[2].metadata) == (START, {"app": "ios"})


@pytest.mark.parametrize(
    ("messages", "named"),
    [
        ("hello", "is a str"),
        (user("hello"), "is a dict"),
        ([user("fine"), "hello"], "Message 1: it holds a str"),
        ([user("fine"), {"role": "Mira", "content": "hi"}], "Message 1: `role` must be"),
        ([{"role": "user", "text": "hi"}], "no `content`"),
        ([user(7)], "`content` must be a string"),
        ([user("hi", at="2026-01-05T10:00")], "`at` has no time zone"),
        ([user("x" * 100_001)], "`content` has 100,001 characters"),
    ],
)
def test_a_bad_message_is_named_and_nothing_is_written(memory, messages, named):
    with pytest.raises(ebbtide.InvalidInput, match=named):
        memory.observe(messages)
    assert memory.id is None


def test_the_whole_history_can_be_sent_again_and_a_retracted_turn_stays_gone(memory):
    history = [user("I live in Leeds", id=0), user("my cat is called Pepper", id=1)]
    home, cat = memory.observe(history)
    memory.settle()
    memory.retract(home).wait()

    again = memory.observe([*history, user("hello again", id=2)])
    memory.settle()

    assert [each.text for each in again] == [cat.text, "hello again"] and again[0].id == cat.id
    assert [each.sources for each in facts(memory)] == [[cat.id]]
    assert memory.observe(history[1:], session="another")[0].id != cat.id
    with pytest.raises(ebbtide.Refused, match="new id"):
        memory.observe([user("my cat is called Salt", id=1)])


def test_two_speakers_who_say_the_same_are_no_duplicates(memory):
    mira, tomas = chat(
        memory, *(user("I live in Ghent", name=name) for name in ("Mira", "Tomas")), dated=False
    )
    memory.retract(mira).wait()
    assert [each.speaker for each in memory.list()] == ["Tomas", "Tomas"] and tomas.group is None


def test_the_async_client_and_mcp_observe_too(shared, memory):
    async def observe():
        async with ebbtide.AsyncClient(**shared.options) as client:
            return await client.scope("observe-async").observe([assistant("Hello")])

    async def conversation(call, _):
        return await call("observe", messages=[user("I live in Leeds")])

    assert [each.role for each in asyncio.run(observe())] == ["assistant"]
    assert talk(build(memory), conversation) == {"ids": facts(memory)[0].sources, "checked": True}
