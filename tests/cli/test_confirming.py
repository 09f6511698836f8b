import io

import pytest


@pytest.fixture
def terminal(monkeypatch):
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    monkeypatch.setattr("tests.support.command.io.BytesIO", Terminal)


def test_retract_all_asks_on_a_terminal_and_says_when_there_is_no_such_scope(run, terminal):
    assert "No scope of that name" in run.error("retract-all", stdin=b"\n")
    run.memory.remember("Drinks tea", kind="task")

    assert "1 memory" in run.error("retract-all", stdin=b"n\n")
    assert len(list(run.memory.list())) == 1
    assert run.json("retract-all", stdin=b"y\n")["counts"]["erased"] == 1
    assert run.json("retract-all", "--yes", "--no-wait")["scope_existed"] is False
