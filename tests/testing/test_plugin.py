"""The plugin in a pytest of its own, as an application runs it."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from ebbtide.local.processes import is_alive
from tests.support.installation import eventually

# Its sessions would otherwise load whatever else is installed here.
PYTEST = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "ebbtide.testing.plugin", "-qs"]

AN_APPLICATIONS_TEST = """
import os, sys, ebbtide

def test_it(ebbtide_client):
    with ebbtide.Client(postgres_url=os.environ["EBBTIDE_POSTGRES_URL"]) as own:
        memory = own.scope("mira")
        memory.cache.set("advice", 1, sources=memory.remember("The door code is 4711"))
    memory = ebbtide_client.scope("mira")
    assert memory.retract(memory.recall("door code")).receipt.counts["erased"] == 2
    assert not {"qdrant_client", "valkey"} & set(sys.modules)
    print("passed", flush=True)
    sys.stdin.read()
"""


def test_a_session_that_uses_no_fixture_imports_next_to_nothing(tmp_path):
    (tmp_path / "test_it.py").write_text("import sys\ndef test_it(): print(*sorted(sys.modules))")

    imported = subprocess.check_output(PYTEST, cwd=tmp_path, text=True).split()

    ours = [name for name in imported if name.startswith(("ebbtide", "pydantic", "psycopg", "numpy"))]
    assert ours == ["ebbtide", "ebbtide.errors", "ebbtide.testing", "ebbtide.testing.plugin"]


def test_a_developers_variables_lead_nowhere_and_a_killed_session_leaves_nothing(tmp_path):
    (tmp_path / "test_it.py").write_text(AN_APPLICATIONS_TEST)
    (home := tmp_path / "home").mkdir()
    (home / "policy.toml").write_text("not a policy")
    with socket.create_server(("127.0.0.1", 0)) as real:
        port = real.getsockname()[1]
        urls = ("POSTGRES", "QDRANT", "CACHE", "TEMPORAL", "EMBEDDER", "LLM", "LEDGER")
        variables = {f"EBBTIDE_{name}_URL": f"http://127.0.0.1:{port}" for name in urls} | {
            "EBBTIDE_POSTGRES_URL": f"postgresql://127.0.0.1:{port}/real",
            "EBBTIDE_HOME": str(home),
            "EBBTIDE_LEDGER_FILE": str(home / "ledger.jsonl"),
            "EBBTIDE_EXTENSIONS": "missing:extensions",
            "EBBTIDE_WRITE_LANES": "many",
            "PGHOSTADDR": "127.0.0.1",
            "PGPORT": str(port),
            "PGOPTIONS": "-c default_transaction_read_only=on",
            "PGSSLMODE": "verify-full",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [*PYTEST, "-Werror"], cwd=tmp_path, env=os.environ | variables, start_new_session=True, **pipes
        ) as session:
            assert session.stdout.readline() == "passed\n", session.communicate()[0]
            started = psutil.Process(session.pid).children(recursive=True)
            folder = Path(started[0].cwd())
            assert "postgres" in {each.name() for each in started}
            assert (folder / "data" / "PG_VERSION").exists()

            os.killpg(session.pid, signal.SIGKILL)

        eventually(lambda: not any(map(is_alive, started)) and not folder.exists(), 30)
        real.setblocking(False)
        with pytest.raises(BlockingIOError):
            real.accept()
    assert os.listdir(home) == ["policy.toml"]
