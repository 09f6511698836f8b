"""One `ebbtide mcp` process, serving many users by their tokens."""

import asyncio
import socket
import subprocess
import sys
from urllib.parse import quote
from uuid import uuid4

import httpx
import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from ebbtide.core.ops import tokens
from tests.integrations.talking import talking
from tests.support.command import Command
from tests.support.installation import WAIT_S, eventually

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


class Server:
    def __init__(self, site, port, log):
        self.site, self.url, self.log = site, f"http://127.0.0.1:{port}/mcp", log

    def token(self, *scopes, role="agent", name=None, **limits):
        return tokens.create(self.site.rt, name or uuid4().hex, role, scopes, **limits)[1]

    async def talk(self, token, conversation, headers=None):
        headers = {"Authorization": f"Bearer {token}"} | (headers or {})
        async with httpx2.AsyncClient(headers=headers, timeout=WAIT_S, trust_env=False) as http:
            return await talking(streamable_http_client(self.url, http_client=http), conversation)

    def post(self, token, headers=None, body=LIST):
        """As a client of the 2025 protocol, and without the SDK, which hides the status."""
        headers = {"Accept": "application/json, text/event-stream"} | (headers or {})
        if token:
            headers["Authorization"] = f"Bearer {token}"
        return httpx.post(self.url, json=body, headers=headers, timeout=WAIT_S, trust_env=False)


@pytest.fixture(scope="module")
def server(shared, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--transport streamable-http --port {port} --allow retract,approve --allow-host memory.test"
    command, log = (
        [sys.executable, "-m", "ebbtide", "mcp", *options.split()],
        tmp_path_factory.mktemp("mcp") / "log",
    )
    with log.open("w") as file, subprocess.Popen(command, env=shared.environment(), stderr=file) as process:
        try:
            eventually(lambda: "Serving MCP" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield Server(shared, port, log)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_users_at_once_each_get_the_scope_that_their_token_names(server, client):
    scopes = [f"zq:Zoë {number} 予算" for number in range(3)]
    secrets = [server.token(scope) for scope in scopes]

    def user(number):
        async def conversation(call, _):
            stored = await call("remember", text=f"The locker code is zq-{number}", kind="episodic")
            return stored["id"], [hit["id"] for hit in (await call("recall", query="locker code"))["hits"]]

        return server.talk(secrets[number], conversation)

    async def everyone():
        return await asyncio.gather(*map(user, range(3)))

    results = asyncio.run(everyone())

    for scope, (stored, found) in zip(scopes, results, strict=True):
        assert found == [stored] == [each.id for each in client.scope(scope).list()]
    others = asyncio.run(server.talk(secrets[0], lambda call, _: call("read", id=results[1][0])))
    assert isinstance(others, str) and "zq" not in others
    assert "token_id" in (log := server.log.read_text()) and "zq" not in log and secrets[0] not in log


def test_a_token_for_several_scopes_is_told_which_by_a_header(server, client):
    token, scope = server.token("team:*"), "team:ünï 1"
    note = client.scope(scope).remember("Standup is at nine", kind="episodic")
    call = {"method": "tools/call", "params": {"name": "read", "arguments": {"id": note.id}}}

    answer = server.post(token, {"Ebbtide-Scope": quote(scope)}, LIST | call).json()

    assert answer["result"]["structuredContent"]["text"] == note.text
    refused = [
        server.post(token, headers) for headers in ({}, {"Ebbtide-Scope": "%ff"}, {"Ebbtide-Scope": "user:1"})
    ]
    assert [each.json()["code"] for each in refused] == ["no-scope", "no-scope", "scope-forbidden"]
    assert server.post(server.token("user:1"), {"Ebbtide-Scope": "user:2"}).status_code == 403


def test_a_token_must_be_whole_in_force_and_within_its_limit(server):
    name, slow, other = uuid4().hex, server.token("user:1", rate_limit=1), server.token("user:2")
    revoked, expired = server.token("user:1", name=name), server.token("user:1", expires_in=0.001)
    renamed = f"{slow.partition('.')[0]}.{other.partition('.')[2]}"
    assert server.post(revoked).status_code == 200
    tokens.revoke(server.site.rt, name)

    assert [server.post(each).status_code for each in (None, renamed, revoked, expired)] == [401] * 4
    first, second = server.post(slow), server.post(slow)
    assert (first.status_code, second.status_code) == (200, 429) and int(second.headers["Retry-After"]) > 0


def test_it_answers_to_the_names_that_it_was_given_and_to_no_other_site(server):
    token = server.token("user:1")
    headers = [{"Host": "memory.test"}, {"Host": "other.test"}, {"Origin": "http://other.test"}]

    assert [server.post(token, each).status_code for each in headers] == [200, 421, 403]


def test_the_role_decides_the_tools_and_a_decision_bears_the_token_s_name(server, client):
    scope, name = uuid4().hex, f"clerk-{uuid4().hex[:8]}"
    memory = client.scope(scope)
    note, rule = memory.remember("A note", kind="episodic"), memory.remember("Never fly", kind="constraint")
    memory.forget(rule)
    [proposal] = memory.proposals()

    async def conversation(call, tools):
        results = await call("approve", id=proposal.id), await call("retract", ids=[note.id])
        return [name in {each.name for each in tools} for name in ("approve", "retract")], results

    agent, reviewer, operator = (
        asyncio.run(server.talk(server.token(scope, role=role, name=f"{name}-{role}"), conversation))
        for role in ("agent", "reviewer", "operator")
    )

    assert [each[0] for each in (agent, reviewer, operator)] == [[False, False], [True, False], [True, True]]
    assert all("role may not call" in each for each in (*agent[1], reviewer[1][1]))
    assert client.retraction(operator[1][1]["id"]).wait(WAIT_S).erased == [note.id]
    assert [each.decided_by for each in memory.proposals(state="approved")] == [f"{name}-reviewer"]


def test_a_server_with_no_sign_in_stays_on_loopback(shared):
    refusal = Command(shared, "user:1").error("mcp", "--allow-host", "memory.test")

    assert "no sign-in" in refusal
