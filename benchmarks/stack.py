"""A temporary local stack for a benchmark."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

import ebbtide
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings


@contextmanager
def local_stack() -> Iterator[tuple[ebbtide.Client, psutil.Process]]:
    """A client of it, and its worker."""
    with tempfile.TemporaryDirectory(prefix="ebbtide-benchmark-") as home:
        stack = Stack(Settings.load(home=home))
        try:
            stack.up()
            command = [sys.executable, "-m", "ebbtide", "status", "--json"]
            status = json.loads(subprocess.check_output(command, env=os.environ | {"EBBTIDE_HOME": home}))
            with ebbtide.Client(home=home, **stack.connection() or {}) as client:
                yield client, psutil.Process(status["services"]["worker"]["pid"])
        finally:
            stack.down()
