"""The part of `temporalio.workflow` that Ebbtide's workflows use, for a run in this process."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import temporalio.workflow

if TYPE_CHECKING:
    from ebbtide.testing.inline.run import Run

T = TypeVar("T")

# Set in a workflow, and so in its activities and in the sinks and strategies that they call.
current: ContextVar["Run"] = ContextVar("current")


class ContinueAsNew(BaseException):
    pass


def __getattr__(name: str) -> Any:
    """Types and helpers are Temporal's own. A function that needs a server fails there, by name."""
    return getattr(temporalio.workflow, name)


def defn(*, name: str) -> Callable[[type], type]:
    def named(cls: Any) -> Any:
        cls.workflow_name = name
        return cls

    return named


def init(method: T) -> T:
    vars(method)["takes_input"] = True
    return method


def run(method: T) -> T:
    return method


signal = run


def info() -> "Run":
    return current.get()


def now() -> datetime:
    return current.get().engine.rt.clock()


def patched(id: str) -> bool:
    return True


def continue_as_new(argument: object) -> NoReturn:
    raise ContinueAsNew(argument)


def set_current_details(details: str) -> None:
    """Only Temporal's UI reads these, and the search attributes."""


upsert_search_attributes = set_current_details


async def execute_activity(name: str, argument: object, **options: Any) -> Any:
    return await current.get().execute_activity(name, argument, **options)


async def execute_child_workflow(name: str, argument: object, **options: Any) -> Any:
    return await current.get().execute_child(name, argument, **options)


async def wait_condition(
    condition: Callable[[], bool], *, timeout: timedelta | float | None = None, **_: object
) -> None:
    timeout_s = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not await current.get().engine.loop.until(condition, timeout_s):
        raise TimeoutError


async def sleep(duration: timedelta | float, **_: object) -> None:
    with suppress(TimeoutError):
        await wait_condition(lambda: False, timeout=duration)
