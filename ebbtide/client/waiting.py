"""Verbs that wait, written once for both clients.

Such a verb is a generator that yields what it waits for. `Client` blocks on that, and `AsyncClient` awaits it,
holding no thread. So never yield while holding a connection.
"""

import asyncio
import contextvars
import inspect
import time
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any, Final, Generic, Literal, ParamSpec, TypeVar, get_args

from ebbtide.errors import Refused

P = ParamSpec("P")
T = TypeVar("T")

# Yielded before a step that can take minutes, so that it delays no other verb.
LONG_WORK: Final = "long-work"

Pause = float | Future[Any] | Literal["long-work"]
Steps = Generator[Pause, None, T]
Pool = Literal["calls", "polls", "long-work"]


@dataclass(frozen=True)
class _Result(Generic[T]):
    value: T


def closed() -> Refused:
    return Refused("This client is closed. Make a new one.")


def result_of(future: Future[T]) -> Steps[T]:
    yield future
    if future.cancelled():
        raise closed()
    return future.result()


def block(steps: Steps[T]) -> T:
    while not isinstance(pause := _advance(steps), _Result):
        if isinstance(pause, Future):
            with suppress(CancelledError):
                pause.exception()
        elif pause != LONG_WORK:
            time.sleep(pause)
    return pause.value


def waits(steps: Callable[P, Steps[T]]) -> Callable[P, T]:
    """Make a blocking method of a generator. `AsyncClient` finds the generator as its `steps`."""

    @wraps(steps)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
        return block(steps(*args, **kwargs))

    signature = inspect.signature(steps)
    returned = get_args(signature.return_annotation)[-1]
    blocking.__annotations__ = steps.__annotations__ | {"return": returned}
    vars(blocking).update(steps=steps, __signature__=signature.replace(return_annotation=returned))
    return blocking


class Threads:
    """An `AsyncClient`'s own, so that it leaves the application's default executor alone.

    Polls have a pool apart: however many verbs wait, a recall or an undo does not queue behind them.
    """

    def __init__(self, calls: int) -> None:
        self._sizes: dict[Pool, int] = {"calls": calls, "polls": 2, "long-work": 2}
        self._pools: dict[Pool, ThreadPoolExecutor] = {}

    async def call(self, work: Callable[[], T], pool: Pool = "calls") -> T:
        executor = self._pools.get(pool) or self._pools.setdefault(
            pool, ThreadPoolExecutor(self._sizes[pool], f"ebbtide-{pool}")
        )
        return await asyncio.wrap_future(executor.submit(contextvars.copy_context().run, work))

    async def follow(self, steps: Steps[T]) -> T:
        pool: Pool = "calls"
        while not isinstance(pause := await self.call(lambda: _advance(steps), pool), _Result):
            pool = "polls"
            if isinstance(pause, Future):
                await asyncio.gather(asyncio.wrap_future(pause), return_exceptions=True)
            elif pause == LONG_WORK:
                pool = LONG_WORK
            else:
                await asyncio.sleep(pause)
        return pause.value

    def release(self) -> None:
        """A pool that nothing refers to finishes its queue, and then its threads end."""
        self._pools = {}


def _advance(steps: Steps[T]) -> Pause | _Result[T]:
    try:
        return next(steps)
    except StopIteration as end:
        return _Result(end.value)
