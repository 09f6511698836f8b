import json
import socket
import subprocess
import sys

import mcp
import pytest

from ebbtide.domain import prompt
from ebbtide.integrations.mcp import budget, build
from tests.integrations.talking import talk
from tests.support.installation import WAIT_S, eventually

DEFAULT_TOOLS = {"observe", "remember", "recall", "read", "feedback", "why", "close", "forget"}


async def remember_and_recall(call, tools):
    stored = await call("remember", text="The boiler code is 4471", kind="episodic")
    found = await call("recall", query="boiler code")
    assert [hit["id"] for hit in found["hits"]] == [stored["id"]]
    assert not any("scope" in name for tool in tools for name in tool.input_schema["properties"])
    return {tool.name for tool in tools}


def test_stdio_offers_the_safe_tools_and_no_scope_argument(shared):
    command = ["-m", "ebbtide", "mcp", "--scope", "mcp-stdio"]
    server = mcp.StdioServerParameters(command=sys.executable, args=command, env=shared.environment())

    assert talk(server, remember_and_recall) == DEFAULT_TOOLS
    assert len(list(shared.client.scope("mcp-stdio").list())) == 1


def test_streamable_http_offers_what_is_allowed(shared):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [
        "--scope",
        "mcp-http",
        "--transport",
        "streamable-http",
        "--port",
        str(port),
        "--allow",
        "retract",
    ]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        [sys.executable, "-m", "ebbtide", "mcp", *options], env=shared.environment()
    ) as server:
        try:
            eventually(listening)
            assert talk(f"http://127.0.0.1:{port}/mcp", remember_and_recall) == DEFAULT_TOOLS | {
                "find",
                "retract",
            }
        finally:
            server.terminate()


def test_remember_reports_what_it_closed_and_what_it_contests(memory):
    async def conversation(call, _):
        old = await call("remember", text="Lives in Porto", key="city", confidence=0.9)
        new = await call("remember", text="Lives in Ghent", key="city", confidence=0.9)
        doubt = await call("remember", text="Lives in Turku", key="city", confidence=0.2)
        assert [each["id"] for each in new["closed"]] == [old["id"]]
        assert (doubt["closed"], [each["id"] for each in doubt["contests"]]) == ([], [new["id"]])
        await call("close", id=doubt["id"])
        assert "contested" not in (await call("why", id=new["id"]))["memory"]

    talk(build(memory), conversation)


def test_a_model_cannot_lift_a_constraint_unless_it_may_approve(memory):
    rule = memory.remember("Never book overnight flights", kind="constraint")

    async def unaided(call, _):
        assert (await call("forget", id=rule.id))["awaiting_approval"]
        assert "Unknown tool" in await call("approve", id=memory.proposals()[0].id)
        assert [each["id"] for each in (await call("recall", query="lunch"))["constraints"]] == [rule.id]

    async def allowed(call, _):
        [proposal] = (await call("proposals"))["proposals"]
        assert (await call("approve", id=proposal["id"]))["state"] == "approved"

    talk(build(memory), unaided)
    talk(build(memory, ["approve"]), allowed)
    assert list(memory.list()) == []


def test_retract_erases_through_the_saga(memory, client):
    said = memory.remember("My salary is 61,000", kind="episodic")

    async def conversation(call, _):
        assert (await call("retract", containing="61,000", dry_run=True))["plan"]["targets"] == [said.id]
        return await call("retract", ids=[said.id])

    assert client.retraction(talk(build(memory, ["retract"]), conversation)["id"]).wait(WAIT_S).erased == [
        said.id
    ]


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [("remember", {"text": " "}, "is empty"), ("why", {"id": "seven"}, "not an id")],
)
def test_a_bad_call_tells_the_model_what_to_mend(memory, tool, arguments, advice):
    assert advice in talk(build(memory), lambda call, _: call(tool, **arguments))


def test_no_tool_shows_the_text_of_a_forgotten_memory(memory):
    note = memory.forget(memory.remember("The boiler code is zq-17", kind="episodic"))

    async def conversation(call, _):
        return [await call(tool, id=note.id) for tool in ("why", "forget", "close")]

    why, *others = talk(build(memory), conversation)

    assert (why["existence"], why["events"][-1]["reason"]) == ("deleted", "forgotten")
    assert "zq-17" not in str([why, others])


def cost(result):
    return prompt.tokens(json.dumps(result, ensure_ascii=False, separators=(",", ":")))


def test_every_tool_refuses_unknown_arguments_by_name(memory):
    async def conversation(call, tools):
        for tool in tools:
            assert tool.input_schema["additionalProperties"] is False
            assert "does not take `caller`" in await call(tool.name, caller="another")
        return await call("remember", text="Never spend over 50 euros", type="constraint", ttl="1h")

    refusal = talk(build(memory, ["retract", "approve"]), conversation)

    assert "`type`, `ttl`" in refusal and "kind" in refusal and list(memory.list()) == []


def test_a_refusal_is_short_however_much_was_wrong(memory):
    async def conversation(call, _):
        return await call("recall", query="tea", kinds=["zq"] * 5_000), await call("why", **{"x" * 50_000: 1})

    wrong_values, long_name = talk(build(memory), conversation)

    assert "`kinds`" in wrong_values and "zq" not in wrong_values and len(wrong_values + long_name) < 2_000


def test_long_hits_are_cut_to_the_budget_and_can_be_read_to_their_end(memory):
    rule = memory.remember("Never book overnight flights. " * 20, kind="constraint")
    texts = [f"Minutes of meeting {number}: " + "budget talk, 予算. " * 2_900 for number in range(5)]
    stored = {memory.remember(text, kind="episodic").id: text for text in texts}

    async def conversation(call, _):
        results = [await call("recall", query="minutes of the meeting", kinds=["episodic"])]
        piece = first = results[0]["hits"][0]
        while "next_offset" in piece:
            results.append(piece := await call("read", id=first["id"], offset=piece["next_offset"]))
        return results

    found, *pieces = results = talk(build(memory), conversation)

    assert 0.95 * budget.DEFAULT_TOKENS < max(map(cost, results)) <= budget.DEFAULT_TOKENS
    assert ({hit["id"] for hit in found["hits"]}, found["constraints"][0]["text"]) == (
        stored.keys(),
        rule.text,
    )
    assert "".join(each["text"] for each in (found["hits"][0], *pieces)) == stored[found["hits"][0]["id"]]


def test_a_cut_counts_what_it_leaves_out_and_takes_constraints_last():
    def notes(count):
        return [{"id": number, "text": "x" * 1_000} for number in range(count)]

    small = {"constraints": notes(1), "hits": notes(2)}
    some = budget.fit(
        {"constraints": notes(3), "hits": notes(50), "plan": {"events": list(range(900))}}, 2_000
    )
    none = budget.fit({"constraints": notes(100), "hits": notes(50)}, 2_000)

    assert budget.fit(small, 2_000) == small and max(cost(some), cost(none)) <= 2_000
    assert some["constraints"] == notes(3) and len(some["hits"]) + some["hits_omitted"] == 50
    assert (some["hits"][0]["id"], some["plan"]["events"][-1]) == (0, 899)
    assert (none["hits"], len(none["constraints"]) + none["constraints_omitted"]) == ([], 100)


def test_each_tool_does_no_more_than_its_hints_say(memory, shared):
    memory.set_policy(detect_changes=False)
    notes = [memory.remember(f"Note number {number}", key=f"k{number}").id for number in range(3)]
    rules = [memory.remember(f"Never fly on day {number}", kind="constraint") for number in range(2)]
    for rule in rules:
        memory.forget(rule)
    first, second = (each.id for each in memory.proposals())
    calls = {
        "recall": {"query": "note"},
        "find": {"query": "note", "widen": True},
        "read": {"id": notes[0]},
        "why": {"id": notes[0]},
        "proposals": {},
        "feedback": {"id": notes[0], "outcome": "misled"},
        "remember": {"text": "Another note", "key": "k0"},
        "close": {"id": notes[1]},
        "forget": {"id": notes[2]},
        "approve": {"id": first},
        "reject": {"id": second},
        "retract": {"ids": [notes[1]]},
    }

    def state():
        """What stands, and how many changes there have been."""
        memory.settle(WAIT_S)
        standing = {each.id for each in (*memory.list(status="active"), *memory.proposals())}
        return standing, shared.rows("SELECT count(*) FROM event WHERE scope_id = %(id)s::uuid", id=memory.id)

    async def conversation(call, tools):
        hints = {tool.name: tool.annotations for tool in tools}
        for name, arguments in calls.items():
            before = state()
            assert isinstance(await call(name, **arguments), dict), name
            after = state()
            assert not hints[name].read_only_hint or after == before, name
            assert hints[name].destructive_hint or after[0] >= before[0], name
            if hints[name].idempotent_hint:
                await call(name, **arguments)
                assert state() == after, name
        return {name for name, each in hints.items() if not each.destructive_hint}

    harmless = talk(build(memory, ["retract", "approve"]), conversation)

    assert harmless >= {"recall", "read", "why", "proposals"} and "observe" not in harmless
