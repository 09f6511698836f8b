"""How the stack runs its worker, with a stand-in that `python -m ebbtide` finds in the working directory."""

import json
import socket

import pytest

from ebbtide.local.stack import Stack
from ebbtide.settings import Settings

STAND_IN = """
import http.server, json, os, signal, sys

def note(event):
    with open("events", "a") as file:
        print(json.dumps(event), file=file)

class Health(http.server.BaseHTTPRequestHandler):
    answers = [503, 503]

    def do_GET(self):
        if not self.answers:
            note("ready")
        self.send_response(self.answers.pop() if self.answers else 200)
        self.end_headers()

signal.signal(signal.SIGTERM, lambda *_: (note("drained"), os._exit(0)))
note([*sys.argv[1:], *(os.environ[f"EBBTIDE_{name}"] for name in ("HOME", "LOG_FORMAT", "TIMEZONE"))])
host, port = os.environ["EBBTIDE_HEALTH_ADDRESS"].split(":")
http.server.HTTPServer((host, int(port)), Health).serve_forever()
"""


@pytest.fixture
def stack(tmp_path, monkeypatch):
    (tmp_path / "ebbtide").mkdir()
    (tmp_path / "ebbtide" / "__init__.py").touch()
    (tmp_path / "ebbtide" / "__main__.py").write_text(STAND_IN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("EBBTIDE_TIMEZONE", "Europe/Oslo")
    stack = Stack(Settings(home="home"))
    yield stack
    stack.down()


def test_the_worker_gets_the_callers_environment_is_waited_for_and_may_drain(stack, tmp_path):
    stack.up(["worker"])
    stack.down()
    assert [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()] == [
        ["worker", "--migrate", str(tmp_path / "home"), "json", "Europe/Oslo"],
        "ready",
        "drained",
    ]


def test_the_worker_restarts_when_a_store_has_to_change_its_port(stack):
    stack.up(["worker"])
    before = stack.status()
    with socket.create_server(("127.0.0.1", int(before["cache"].address.split(":")[1]))):
        stack.up(["cache"])
    assert stack.status()["worker"].running
    assert stack.status()["worker"].pid != before["worker"].pid
