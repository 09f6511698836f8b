"""What a process imports, which is most of the time that it takes to start."""

import subprocess
import sys

import typer

from ebbtide.cli.app import COMMANDS, build
from ebbtide.cli.summaries import SUMMARIES

_HEAVY = {
    *("alembic", "boto3", "cryptography", "fastapi", "httpx", "huggingface_hub", "mcp", "openai"),
    *("qdrant_client", "rich", "sqlmodel", "structlog", "temporalio", "valkey"),
}
_RECALL = "import ebbtide, sys; print(ebbtide.Client().scope(sys.argv[1]).recall('bees')[0].text)"


def run(*args, env=None):
    """What it printed, and the packages that it imported."""
    command = [sys.executable, "-X", "importtime", *args]
    result = subprocess.run(command, env=env, text=True, capture_output=True, check=True)
    return result.stdout, {
        line.split("|")[-1].strip().partition(".")[0] for line in result.stderr.splitlines()
    }


def test_a_client_that_only_recalls_imports_just_its_driver_and_its_model(shared):
    memory = shared.client.scope("start-up")
    memory.remember("Mira keeps bees", kind="episodic")
    memory.settle()

    printed, imported = run("-c", _RECALL, "start-up", env=shared.environment())

    assert printed == "Mira keeps bees\n"
    assert {"psycopg", "onnxruntime"} <= imported
    assert not _HEAVY & imported


def test_help_lists_every_command_and_imports_no_heavy_library():
    printed, imported = run("-m", "ebbtide", "--help")

    assert [name for names in COMMANDS.values() for name in names if f"\n  {name} " not in printed] == []
    assert "typer" in imported
    assert not (_HEAVY | {"numpy", "psycopg", "pydantic"}) & imported


def test_the_summaries_are_the_commands_own():
    commands = typer.main.get_command(build()).commands

    assert {
        name: " ".join(each.help.split("\n\n")[0].split()) for name, each in commands.items()
    } == SUMMARIES
