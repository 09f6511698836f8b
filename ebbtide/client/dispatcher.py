"""The client's link to Temporal. It runs on a thread of its own, so that no write or retraction waits for it."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

from ebbtide.client.waiting import block, closed, result_of
from ebbtide.core.index.outbox import lane_of
from ebbtide.errors import EbbtideError, Refused, Unavailable
from ebbtide.settings import Settings
from ebbtide.workflows.messages import Lane, Saga

if TYPE_CHECKING:
    from temporalio.client import Client

T = TypeVar("T")

# A wake-up costs Temporal and the worker far more than the write did. So it lets the recall that follows a write
# go first, and a lane gets at most one in each interval: one signal covers all the writes before it.
_WAKE_DELAY_S = 0.05
_WAKE_INTERVAL_S = 0.5
_CLOSE_PATIENCE_S = 3
_PAUSE_PATIENCE_S = 30


class Dispatcher:
    """What it fails to deliver is already in Postgres, and the sweep starts it."""

    # The timeout of a wait that is given none, and what to say when a wait ends in one.
    longest_wait_s: float | None = None
    advice = "`ebbtide status` shows what it waits for."

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._closed = False
        self._reset()

    def _reset(self) -> None:
        self._client: Client | None = None
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        self._unsent: set[Future[None]] = set()
        self._unanswered: set[Future[Any]] = set()
        # Cancelling a lane's delay sends its wake-up now.
        self._delays: dict[int, Future[None]] = {}
        self._next_wake_at: dict[int, float] = {}

    def wake_writes(self, scope_id: UUID) -> None:
        number = lane_of(scope_id, self._settings.write_lanes)
        delay = Future[None]()
        if self._delays.setdefault(number, delay) is delay:
            self._send(self._wake_lane(number, delay))

    def hurry(self) -> None:
        """Send the wake-ups that are being held back, since someone waits for their work."""
        for delay in self._delays.copy().values():
            delay.cancel()

    def start_retraction(self, retraction_id: UUID, scope_id: UUID, *, wake: bool) -> None:
        self._send(self._start_saga(Saga(str(retraction_id), str(scope_id)), wake))

    def ask(self, action: Callable[["Client"], Awaitable[T]]) -> Future[T]:
        """Run something against Temporal. Closing the client cancels it."""
        return self._submit(self._with_client(action), self._unanswered)

    def call(self, action: Callable[["Client"], Awaitable[T]]) -> T:
        return block(result_of(self.ask(action)))

    def count_workers(self) -> int:
        return self.call(self._count_workers)

    def find_worker(self) -> Future[bool | None]:
        """It ends in `Unavailable` if no worker polls."""

        async def find(client: "Client") -> bool:
            if not await self._count_workers(client):
                raise Unavailable("The worker", "Run `ebbtide up`, or `ebbtide worker` on your own servers.")
            return True

        return self.ask(find)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keep the thread between two tasks. A fork in the middle of its imports would copy their locks, held."""
        parked, resume = threading.Event(), threading.Event()

        def park() -> None:
            parked.set()
            resume.wait()

        with self._lock:
            if self._running is not None:
                self._running[0].call_soon_threadsafe(park)
                parked.wait(_PAUSE_PATIENCE_S)
            try:
                yield
            finally:
                resume.set()

    def after_fork(self) -> object:
        """Start afresh, and give what belongs to the parent."""
        inherited = dict(vars(self))
        self._reset()
        return inherited

    def close(self) -> None:
        with self._lock:
            running, self._running, self._closed = self._running, None, True
        if running is None:
            return
        loop, thread = running
        self.hurry()
        unsent = wait(self._unsent.copy(), timeout=_CLOSE_PATIENCE_S).not_done
        for late in unsent | self._unanswered.copy():
            late.cancel()
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()

    def _submit(self, work: Coroutine[Any, Any, T], pending: set[Future[Any]]) -> Future[T]:
        with self._lock:
            if self._closed:
                work.close()
                raise closed()
            if self._running is None:
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=loop.run_forever, name="ebbtide-dispatcher", daemon=True)
                thread.start()
                self._running = loop, thread
            future = asyncio.run_coroutine_threadsafe(work, self._running[0])
            pending.add(future)
        future.add_done_callback(pending.discard)
        return future

    def _send(self, delivery: Coroutine[Any, Any, None]) -> None:
        with suppress(Refused):  # Closed under a call whose change is already committed.
            self._submit(delivery, self._unsent)

    async def _count_workers(self, client: "Client") -> int:
        from ebbtide.stores.temporal import count_workers

        return await count_workers(client, self._settings.task_queue)

    async def _wake_lane(self, number: int, delay: Future[None]) -> None:
        delay_s = max(_WAKE_DELAY_S, self._next_wake_at.get(number, 0) - time.monotonic())
        await asyncio.wait([asyncio.wrap_future(delay)], timeout=delay_s)
        self._next_wake_at[number] = time.monotonic() + _WAKE_INTERVAL_S
        del self._delays[number]

        from ebbtide.workflows.starting import wake_writes

        lane = Lane(number, self._settings.write_lanes)
        with suppress(EbbtideError):
            await self._with_client(lambda client: wake_writes(client, self._settings.task_queue, lane))

    async def _start_saga(self, saga: Saga, wake: bool) -> None:
        from ebbtide.workflows.starting import start_retraction

        with suppress(EbbtideError):
            await self._with_client(
                lambda client: start_retraction(client, self._settings.task_queue, saga, wake=wake)
            )

    async def _with_client(self, action: Callable[["Client"], Awaitable[T]]) -> T:
        from ebbtide.stores import temporal

        if self._client is None:
            self._client = await temporal.connect(self._settings)
        with temporal.translated():
            return await action(self._client)
