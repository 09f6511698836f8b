"""An event loop that knows when its work has come to rest, and whose timers follow a clock that can jump."""

import asyncio
import selectors
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from ebbtide.core.runtime import Clock

T = TypeVar("T")

_LONGEST_SLEEP_S = 3600


@dataclass(frozen=True)
class _Wait:
    condition: Callable[[], bool]
    deadline: float
    over: asyncio.Future[None]


class _Selector(selectors.DefaultSelector):
    """asyncio asks to sleep only when no task can run, which nothing else in it tells."""

    def __init__(self, before_sleep: Callable[[float], float]) -> None:
        super().__init__()
        self._before_sleep = before_sleep

    def select(self, timeout: float | None = None) -> list[Any]:
        return super().select(0 if timeout == 0 else self._before_sleep(timeout or _LONGEST_SLEEP_S))


class Loop:
    """It has a thread of its own, since a test may be running a loop too. Only `submit` and `close` are for others."""

    def __init__(self, clock: Clock, threads: int) -> None:
        self._clock = clock
        self._waits: list[_Wait] = []
        self._resting: list[asyncio.Future[None]] = []
        self._working = 0
        self._loop = asyncio.SelectorEventLoop(_Selector(self._before_sleep))
        self._executor = ThreadPoolExecutor(threads, "ebbtide-activity")
        self._loop.set_default_executor(self._executor)
        self._thread = threading.Thread(target=self._loop.run_forever, name="ebbtide-inline", daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def until(self, condition: Callable[[], bool], timeout_s: float | None) -> bool:
        """Whether the condition came to hold before the clock had moved on that far."""
        deadline = self._clock().timestamp() + (float("inf") if timeout_s is None else timeout_s)
        self._waits.append(wait := _Wait(condition, deadline, self._loop.create_future()))
        try:
            await wait.over
        finally:
            self._waits.remove(wait)
        return condition()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Round work that waits for a thread, and so is not at rest."""
        self._working += 1
        try:
            yield
        finally:
            self._working -= 1

    async def rest(self) -> None:
        """Return once all that is left waits for a time or a signal."""
        self._resting.append(rested := self._loop.create_future())
        await rested

    def close(self) -> None:
        """An activity that has begun is waited for, so that it writes nothing into the next test."""

        async def cancel_all() -> None:
            while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

        self.submit(cancel_all()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._executor.shutdown()
        self._loop.close()

    def _before_sleep(self, longest_s: float) -> float:
        now = self._clock().timestamp()
        due = [each.over for each in self._waits if each.deadline <= now or each.condition()]
        if not due and not self._working:
            due, self._resting = self._resting, []
        for each in due:
            if not each.done():
                each.set_result(None)
        return 0 if due else min([longest_s, *(each.deadline - now for each in self._waits)])
