import asyncio
import socket
import subprocess
import sys

import mcp
import pytest

from ebbtide.integrations.mcp import build
from tests.support.installation import WAIT_S, eventually

DEFAULT_TOOLS = {"observe", "remember", "recall", "feedback", "why", "close", "forget"}


def talk(server, conversation):
    async def run():
        async with mcp.Client(server) as session:

            async def call(tool, **arguments):
                result = await session.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            return await conversation(call, (await session.list_tools()).tools)

    return asyncio.run(run())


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
            assert talk(f"http://127.0.0.1:{port}/mcp", remember_and_recall) == DEFAULT_TOOLS | {"retract"}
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
