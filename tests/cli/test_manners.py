import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ebbtide.cli.app import COMMANDS

HOSTILE = "[bold red]x[/] [/oops] :smile: \x1b[2J\x1b]0;title\x07 \x9b31m \u202egnp\rover\nsecond"


def ebbtide(*args, env=None, **options):
    return subprocess.run([sys.executable, *args], env=os.environ | (env or {}), text=True, **options)


@pytest.mark.parametrize("verb", ["get", "why", "history", "lineage", "list"])
def test_a_memory_is_never_read_as_markup_or_escapes(run, verb):
    written = run.memory.remember(HOSTILE, key=HOSTILE, metadata={HOSTILE: HOSTILE}, detect=False)
    args = [verb] if verb == "list" else [verb, written.id]

    shown, as_json = run(*args), run(*args, "--json")

    assert "[bold red]x[/] [/oops] :smile: \\x1b[2J" in shown
    assert not re.search("[\x1b\x07\x9b\u202e\r]", shown + as_json)
    assert json.dumps(HOSTILE) in json.dumps(json.loads(as_json))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["remember", " "], "is empty"),
        (["remember", "x" * 100_001], "the limit is 100,000"),
        (["remember", "a\0b"], "NUL byte"),
        (["remember", "tea", "--kind", "rumour"], "semantic"),
        (["remember", "tea", "--at", "2026-03-01T09:00"], "no time zone"),
        (["remember", "tea", "--ttl", "soon"], "--ttl"),
        (["remember", "tea", "--metadata", "{oops"], "must be JSON"),
        (["get", "7"], "not an id"),
        (["why", "6f1f6c1e-0000-4000-8000-000000000000"], "no readable memory"),
        (["retract"], "Name what to retract"),
        (["export"], "no such scope"),
    ],
)
def test_bad_input_gets_its_cause_and_writes_nothing(run, args, cause):
    assert cause in run.error(*args)
    assert run.memory.id is None


def test_an_unexpected_exception_shows_its_place_and_no_content(run, monkeypatch):
    def fail(tx, drafts):
        raise RuntimeError(drafts[0].text)

    monkeypatch.setattr("ebbtide.core.memories.write.write", fail)
    result = run.attempt("remember", "my-secret")

    assert result.code == 1 and re.search(r"RuntimeError at ebbtide/\S+\.py:\d+", result.err)
    assert "my-secret" not in result.out + result.err


def test_a_stack_that_is_not_up_is_said_to_be_so(tmp_path):
    home = {"EBBTIDE_HOME": str(tmp_path)}
    result = ebbtide("-m", "ebbtide", "list", "-s", "a", env=home, capture_output=True)
    assert result.returncode == 1 and "ebbtide up" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("args", [["list"], ["export"]])
def test_a_closed_pipe_is_quiet(run, shared, args):
    run.memory.remember("Has a cat", detect=False)
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": writer, "stderr": subprocess.PIPE}
    result = ebbtide("-m", "ebbtide", *args, "-s", run.scope, env=shared.environment(), **streams)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, "")


def test_the_shell_can_complete_a_command():
    asking = {"_EBBTIDE_COMPLETE": "complete_bash", "COMP_WORDS": "ebbtide rem", "COMP_CWORD": "1"}
    assert ebbtide("-m", "ebbtide", env=asking, capture_output=True).stdout.split() == ["remember"]


def test_the_manual_names_every_command():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    assert [name for group in COMMANDS.values() for name in group if f"`{name}" not in manual] == []
