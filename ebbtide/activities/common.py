"""What every activity may use."""

import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from uuid import UUID

from temporalio import activity

from ebbtide.workflows.steps import SLICE_S

# The scopes that the attempt's audit row will name.
touched: ContextVar[set[UUID]] = ContextVar("touched")


def touch(scope_ids: Iterable[UUID]) -> None:
    """For an activity whose payload names no `scope_id`."""
    touched.get().update(scope_ids)


def while_time_remains(seconds: float = SLICE_S) -> Iterator[None]:
    """Yields at least once, and then until the slice is used up or the worker begins to drain."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline and not activity.is_worker_shutdown():
        yield
