import subprocess
import sys

import httpx
import pytest

from ebbtide.errors import ConfigurationError
from ebbtide.server import process
from tests.support.command import Command


def test_serve_says_how_to_begin_follows_the_tokens_and_logs_no_content(install):
    installation = install()
    run = Command(installation)
    command = [sys.executable, "-m", "ebbtide", "serve", "--port", "0"]
    server = subprocess.Popen(
        command, env=installation.environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    try:
        url = server.stdout.readline().split()[-1]
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
            assert http.get("readyz").status_code == 200
            token = run("token", "create", "bot", "--scope", "zq:4").strip()
            http.headers["Authorization"] = f"Bearer {token}"
            assert http.post("v1/remember?zq", json={"scope": "zq:4", "text": "zq"}).status_code == 200
            assert http.post("v1/remember", json={"scope": "zq:4", "zq": "zq"}).status_code == 422
            assert http.post("v1/zq").status_code == 404
            run("token", "revoke", "bot")
            assert http.post("v1/list", json={"scope": "zq:4"}).status_code == 401
    finally:
        server.terminate()
        log = server.communicate(timeout=60)[1]

    assert url.startswith("http://127.0.0.1:") and server.returncode == 0
    assert "ebbtide token create" in log and "/v1/remember" in log
    assert "zq" not in log and token not in log


def test_tokens_are_listed_without_their_secrets_or_scopes(shared):
    run = Command(shared)
    made = run.json("token", "create", "desk", "-s", "zq:*", "-s", "zq", "--role", "reviewer")
    secret = made.pop("token")

    assert made in run.json("token", "list")
    (line,) = [each for each in run("token", "list").splitlines() if each.startswith("desk")]
    assert "reviewer" in line and "1 exact scope and 1 prefix" in line
    assert "zq" not in line and secret not in line
    assert "ebbtide token list" in run.error("token", "revoke", "nobody")


def test_a_token_named_after_its_scope_gets_a_warning(shared):
    def hints(name):
        return Command(shared).attempt("token", "create", name, "--scope", "alice").err

    assert "no retraction erases" in hints("alice-bot")
    assert "no retraction erases" not in hints("support")


def test_a_port_in_use_is_explained(served):
    with pytest.raises(ConfigurationError, match=r"in use.*--port"):
        process.listen(*served.address)
