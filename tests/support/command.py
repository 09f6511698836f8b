"""The `ebbtide` command, run in this process against an installation."""

import io
import json
import logging
import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import structlog

from ebbtide.cli import main


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str


class Command:
    """Adds `--scope` to every call, if it has a scope."""

    def __init__(self, installation, scope=None):
        self.scope = scope
        self.memory = scope and installation.client.scope(scope)
        self._environment = installation.environment()

    def attempt(self, *args, stdin=b""):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        root = logging.getLogger()
        handlers, level, config = root.handlers[:], root.level, structlog.get_config()
        # Unconfigured, structlog prints to standard output, and so would a worker on another thread.
        structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
        try:
            with (
                mock.patch("os.environ", os.environ | self._environment),
                mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
                redirect_stdout(out),
                redirect_stderr(err),
            ):
                main([*map(str, args), *(["--scope", self.scope] if self.scope else [])])
        except SystemExit as ended:
            return Result(ended.code or 0, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
        finally:
            root.handlers, root.level = handlers, level
            structlog.configure(**config)

    def __call__(self, *args, **options):
        """What it printed, once it has succeeded."""
        result = self.attempt(*args, **options)
        assert result.code == 0, result.err
        return result.out

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options))

    def error(self, *args, **options):
        """Its message, once it has failed cleanly."""
        result = self.attempt(*args, **options)
        assert result.code != 0 and result.out == ""
        assert "Traceback" not in result.err and "Unexpected" not in result.err, result.err
        return result.err
