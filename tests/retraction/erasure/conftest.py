"""A stack of these tests' own, worker and all: they search its files and change its servers' settings."""

import json
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest
from structlog.testing import capture_logs

import ebbtide
from ebbtide.cli import main
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings


@dataclass
class Own:
    home: Path
    stack: Stack
    client: ebbtide.Client

    def connect(self):
        return psycopg.connect(
            self.stack.connection()["postgres_url"], autocommit=True, options="-c search_path=ebbtide"
        )

    def run(self, statement, *params):
        with self.connect() as connection:
            cursor = connection.execute(statement, params or None)
            return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="package")
def own(tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    (home / "policy.toml").write_text("detect_changes = false\n")
    stack = Stack(Settings.load(home=home))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("EBBTIDE_EXTENSIONS", "tests.retraction.erasure.unruly:extensions")
            patch.setenv("EBBTIDE_LOG_LEVEL", "debug")
            patch.chdir(Path(__file__).parents[3])
            stack.up()
        with ebbtide.Client(home=home) as client:
            yield Own(home, stack, client)
    finally:
        stack.down()


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `ebbtide ARGUMENTS` in this process, with just the given settings."""
    monkeypatch.setattr("ebbtide.logs.configure", lambda settings: None)

    def run(settings, *arguments):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended, capture_logs():
            for name, value in settings.items():
                patch.setenv(f"EBBTIDE_{name.upper()}", str(value))
            capsys.readouterr()
            main(list(map(str, arguments)))
        return Ran(ended.value.code, *capsys.readouterr())

    return run
