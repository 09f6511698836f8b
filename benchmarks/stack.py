"""A temporary local stack for a benchmark."""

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
            with ebbtide.Client(home=home, **stack.connection() or {}) as client:
                yield client, psutil.Process(stack.status()["worker"].pid)
        finally:
            stack.down()
